/* Sizes and offsets that the stubs share with C. */
#ifndef PCS_MCOUNT_STUB_H
#define PCS_MCOUNT_STUB_H

#define PCS_STUB_SIZE 176  /* the saved registers */
#define PCS_THUNK_FRAME 32 /* what a thunk pushes */

/* In a struct pcs_switch. */
#define PCS_SWITCH_OFF 16
#define PCS_SWITCH_RESUME 32

#endif

/* Where vectors.S puts the floating-point state, in bytes from the start of its area. */
#ifndef PCS_VECTORS_H
#define PCS_VECTORS_H

#define PCS_AREA_STATUS 0
#define PCS_AREA_CONTROL 8
#define PCS_AREA_WIDTH 16 /* the bytes in each register */
/* All 32, then with SVE the predicates and the first-fault register. */
#define PCS_AREA_VECTORS 32

#define PCS_FPCR_TRAPS 0x9f00

#endif

/* The library's state for each thread. It is zero until used, so threads need no set-up. */
#ifndef PCS_THREAD_H
#define PCS_THREAD_H

#include "os/os.h"

#pragma GCC visibility push(hidden)

struct pcs_thread {
    /* The slot whose chain this thread is changing, or PCS_ANY_SLOT. Whoever interrupts the thread
     * may read that slot, but must not change it: the thread holds its address in a register. */
    uintptr_t *changing;
    bool reporting;     /* a PCS_OWN_HOOK is off its slot, and its callback has yet to finish */
    unsigned callbacks; /* roster callbacks in progress */
    unsigned guard;     /* in a sampled step: one more than `callbacks` was when it began */
    pcslot_transition **transitions;
};

#define PCS_ANY_SLOT ((uintptr_t *)1)

/* Trampolines know it by the second name. */
extern PCS_THREAD_LOCAL struct pcs_thread pcs_local_thread __asm__("pcs_this_thread");
#define pcs_this_thread PCS_OWN(pcs_local_thread)

PCS_INLINE const pcslot_transition *pcs_own_transitions(void)
{
    return pcs_this_thread.transitions ? *pcs_this_thread.transitions : NULL;
}

/* Returns what pcs_change_end takes. */
PCS_INLINE uintptr_t *pcs_change_begin(uintptr_t *slot)
{
    /* The same slot again is left over from a signal handler that never came back. */
    uintptr_t *outer = pcs_this_thread.changing == slot ? NULL : pcs_this_thread.changing;
    pcs_this_thread.changing = outer ? PCS_ANY_SLOT : slot;
    PCS_SIGNAL_FENCE();
    return outer;
}

PCS_INLINE void pcs_change_end(uintptr_t *outer)
{
    PCS_SIGNAL_FENCE();
    pcs_this_thread.changing = outer;
}

#pragma GCC visibility pop

#endif

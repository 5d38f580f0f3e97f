/* Recovery from faults in sampled walks. The build picks the file for the system's way, which also
 * has pcs_walk_may_fault and the functions of pcslot/faults.h. */
#ifndef PCS_RECOVERY_H
#define PCS_RECOVERY_H

#include "walk/walk.h"

#pragma GCC visibility push(hidden)

/* Calls `steps`. Gives PCSLOT_OK, or the kind of fault that cut the call short. */
pcslot_status pcs_recover_from_faults(void *argument, void (*steps)(void *argument));

/* A fault in a resolver or a code map is its owner's bug, and could not be cleaned up after. */
PCS_INLINE bool pcs_is_in_guarded_step(void)
{
    return pcs_this_thread.guard == pcs_this_thread.callbacks + 1;
}

#pragma GCC visibility pop

#endif

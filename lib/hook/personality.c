/* Lets exceptions and thread cancellation through hooked frames.
 *
 * To an unwinder, a hooked slot is an empty frame with a cleanup. Our personality routine sends the
 * unwinder to a landing pad, which reports the hooks, puts the real address back and resumes. The
 * detour is needed even with nothing to report: libgcc tells frames apart by their sp, so it takes
 * the empty frame for its caller, and insists on landing there if that caller catches. */
#include "hook/unwinding.h"

#include <unwind.h>

int pcs_hook_personality(int version, int actions, uint64_t kind, void *exception, void *context)
{
    (void)kind;
    if (version != 1)
        return _URC_FATAL_PHASE1_ERROR;
    if (!(actions & _UA_CLEANUP_PHASE))
        return _URC_CONTINUE_UNWIND;
    uintptr_t caller;
    return pcs_slot_get(PCS_OWN_SLOT(), &caller) == PCSLOT_OK &&
                   pcs_os_send_unwinder(caller, context, exception, pcs_landing_pad)
               ? _URC_INSTALL_CONTEXT
               : _URC_FATAL_PHASE2_ERROR;
}

void pcs_hook_unwinds(uintptr_t *slot)
{
    pcs_hook_leave(slot, PCSLOT_UNWOUND);
}

/* Lets exceptions and thread cancellation through hooked frames.
 *
 * To an unwinder, a hooked slot is an empty frame with a cleanup. Our personality routine sends the
 * unwinder to a landing pad, which reports the hooks, puts the real address back and resumes. The
 * detour is needed even with nothing to report: libgcc tells frames apart by their sp, so it takes
 * the empty frame for its caller, and insists on landing there if that caller catches. */
#include "hook/hook.h"

#include <unwind.h>

int pcs_hook_personality(int version, int actions, uint64_t kind, void *exception, void *context)
{
    (void)kind;
    if (version != 1)
        return _URC_FATAL_PHASE1_ERROR;
    if (!(actions & _UA_CLEANUP_PHASE))
        return _URC_CONTINUE_UNWIND;
    uintptr_t *caller = pcs_resolve((uintptr_t *)__builtin_dwarf_cfa() + PCS_SLOT_OFFSET);
    return caller && pcs_os_send_unwinder(*caller, context, exception, pcs_landing_pad)
               ? _URC_INSTALL_CONTEXT
               : _URC_FATAL_PHASE2_ERROR;
}

void pcs_hook_unwinds(uintptr_t *slot)
{
    /* uftrace takes the first traced call after a throw for the end of the unwinding, and hooks its
     * slots again, also those of the dead frames that this one has replaced. */
    bool was_muted = pcs_mute_built_in(true);
    struct pcs_session session;
    pcs_session_start(&session, 0);
    pcs_hook_end_site(&session, pcs_site_at(slot), PCSLOT_UNWOUND);
    /* The unwinder would come back here for ever if the trampoline stayed. A resolver may have
     * refused the write, or a signal handler unhooked the slot after the unwinder had read it. */
    for (bool taken = true; taken;) {
        struct pcs_report report;
        uintptr_t *outer = pcs_change_begin(slot);
        taken = false;
        if (*slot == (uintptr_t)pcs_trampoline) {
            const struct pcs_record *newest = *pcs_stash_cell(slot);
            if (!pcs_record_older(newest))
                *slot = newest->pc;
            taken = pcs_record_take_dead(slot, &report);
        }
        pcs_change_end(outer);
        report.ret.reason = PCSLOT_UNWOUND;
        if (taken)
            pcs_report_deliver(&report);
    }
    pcs_mute_built_in(was_muted);
}

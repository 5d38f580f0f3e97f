/* The two paths that every traced call takes: setting a hook on a slot that has had one before, and
 * firing it.
 *
 * They run while the program's vector registers are unsaved, so this file is compiled to use
 * general registers only, and calls other code only through pcs_keep_results or pcs_keep_all. */
#include "hook/hook.h"

PCS_INLINE int *errno_place(void)
{
    return (int *)(pcs_arch_thread_pointer() + (uintptr_t)pcs_os_errno_offset);
}

struct request {
    uintptr_t *slot;
    const pcslot_hook *hook;
    pcslot_status status;
};

static void attach(void *argument, void *vectors)
{
    (void)vectors;
    struct request *request = argument;
    struct pcs_session session;
    pcs_session_start(&session, 0);
    request->status = pcs_hook_attach(&session, pcs_site_at(request->slot), request->hook);
}

static PCS_NOINLINE pcslot_status hook_slowly(uintptr_t *slot, const pcslot_hook *hook)
{
    struct request request;
    request.slot = slot;
    request.hook = hook;
    if (hook->flags & PCSLOT_HOOK_GENERAL_ONLY)
        pcs_keep_all(&request, attach);
    else
        attach(&request, NULL);
    return request.status;
}

PCS_INLINE bool hook_quickly(uintptr_t *slot, const pcslot_hook *hook)
{
    uintptr_t *outer = pcs_change_begin(slot);
    pcs_cell *cell = pcs_stash_cell(slot);
    struct pcs_record *spare = cell ? *cell : NULL;
    uintptr_t pc = *slot;
    /* A kernel return probe's trampoline starts a page. */
    bool ordinary = spare && !(spare->link & PCS_RECORD_LIVE) && pc % PCS_PAGE &&
                    pc != (uintptr_t)pcs_trampoline && !pcs_other_tracers() &&
                    !pcs_arch_shadow_stack();
    if (PCS_LIKELY(ordinary)) {
        pcs_record_fill(spare, hook, pc, 0);
        *slot = (uintptr_t)pcs_trampoline;
    }
    pcs_change_end(outer);
    return ordinary;
}

pcslot_status pcs_hook_slot(uintptr_t *slot, const pcslot_hook *hook)
{
    if (PCS_UNLIKELY(!pcs_is_word(slot) || !pcs_hook_is_valid(hook)))
        return PCSLOT_ERR_INVALID;
    return hook_quickly(slot, hook) ? PCSLOT_OK : hook_slowly(slot, hook);
}

int pcs_hook_return(uintptr_t *slot, pcslot_return_fn on_return, void *data)
{
    if (PCS_UNLIKELY(!pcs_is_word(slot) || !on_return))
        return PCSLOT_ERR_INVALID;
    pcslot_hook hook = {.size = sizeof hook, .on_return = on_return, .data = data};
    return hook_quickly(slot, &hook) ? PCSLOT_OK : hook_slowly(slot, &hook);
}

PCS_INLINE void deliver(struct pcs_report *report, void *vectors)
{
    /* Computed twice, as the callback may park this fiber and resume it on another thread. */
    int saved_errno = *errno_place();
    report->ret.registers = vectors;
    report->on_return(&report->ret, report->data);
    *errno_place() = saved_errno;
}

static void deliver_kept(void *report, void *vectors)
{
    int saved = pcs_os_libc_errno();
    deliver(report, vectors);
    pcs_os_set_libc_errno(saved);
}

/* `vectors` is not NULL if all vector registers have been saved already. */
PCS_INLINE struct pcs_detour fire(uintptr_t *slot, void *vectors)
{
    uintptr_t *outer = pcs_change_begin(slot);
    pcs_cell *cell = pcs_stash_cell(slot);
    struct pcs_record *record = cell ? *cell : NULL;
    if (PCS_UNLIKELY(!record || !(record->link & PCS_RECORD_LIVE))) {
        /* A signal handler may have unhooked the slot just now. Otherwise the frame has returned
         * twice, or after it was abandoned, and there is nowhere to go. */
        if (*slot == (uintptr_t)pcs_trampoline)
            __builtin_trap();
        pcs_change_end(outer);
        return (struct pcs_detour){0, NULL};
    }
    struct pcs_report report;
    uintptr_t link = record->link;
    pcs_report_fill(&report, record, slot, record->pc, PCSLOT_RETURNED);
    if (PCS_UNLIKELY(pcs_record_older(record))) {
        *slot = (uintptr_t)pcs_trampoline; /* another tracer may have left something else there */
        pcs_record_pop(slot, cell);
    } else {
        *slot = record->pc;
        PCS_SIGNAL_FENCE();
        record->link = 0;
    }
    if (PCS_UNLIKELY(link & PCS_RECORD_REDIRECT)) {
        if (report.data)
            *(uintptr_t *)report.data = report.ret.caller;
        return (struct pcs_detour){report.ret.function, outer};
    }
    bool own = link & PCSLOT_HOOK_KEEP_ALL && report.ret.function == PCS_OWN_HOOK;
    if (PCS_UNLIKELY(own))
        pcs_set_reporting(true);
    pcs_change_end(outer);

    if (vectors || link & PCSLOT_HOOK_GENERAL_ONLY)
        deliver(&report, link & PCSLOT_HOOK_GENERAL_ONLY ? NULL : vectors);
    else if (link & PCSLOT_HOOK_KEEP_ALL)
        pcs_keep_all(&report, deliver_kept);
    else
        pcs_keep_results(&report, deliver_kept);
    if (PCS_UNLIKELY(own))
        pcs_set_reporting(false);
    return (struct pcs_detour){0, NULL};
}

struct firing {
    uintptr_t *slot;
    struct pcs_detour detour;
};

static void fire_kept(void *argument, void *vectors)
{
    struct firing *firing = argument;
    firing->detour = fire(firing->slot, vectors);
}

#if PCS_SANITIZED
__attribute__((no_sanitize("address", "thread", "undefined")))
#endif
struct pcs_detour
pcs_hook_fire(uintptr_t *slot)
{
#if PCS_SANITIZED
    struct firing firing;
    firing.slot = slot;
    pcs_keep_all(&firing, fire_kept);
    return (struct pcs_detour){firing.detour.target, firing.detour.outer};
#else
    (void)fire_kept;
    return fire(slot, NULL);
#endif
}

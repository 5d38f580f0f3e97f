/* Whole walks from the caller, into an array.
 *
 * The inner loop keeps track of no register but the frame pointer. The rare frame that needs
 * another (the lazy binder's, or one with a step callback) makes the walk start again, keeping all.
 */
#include "walk/walk.h"

/* The caller's array holds pointers of one of two types. */
typedef uintptr_t output __attribute__((may_alias));

/* Steps over ordinary cached frames, and stores each one's pc or resolved slot. */
PCS_INLINE size_t run(struct pcs_walk *walk, output *out, size_t n, size_t max, bool slots,
                      bool tracers)
{
    const struct pcs_view view = {walk->view.buckets, walk->view.mask, {walk->view.windows[0]}};
    const uintptr_t limit = walk->limit;
    pcs_shape shape = walk->shape;
    uintptr_t sp = walk->frame.caller_sp;
    uintptr_t *fp = walk->saved[0];
    while (n < max) {
        uintptr_t *slot = (uintptr_t *)sp + PCS_SLOT_OFFSET;
        if (tracers || *slot == (uintptr_t)pcs_trampoline) {
            struct pcs_chain chain;
            if (pcs_chain_follow(&walk->session, pcs_site_at(slot), &chain) != PCSLOT_OK)
                break;
            slot = chain.end;
        }
        uintptr_t pc = *slot;
        struct pcs_rule rule = pcs_cache_get(&view, pc, false);
        fp = pcs_shape_saved(shape, 0) ? (uintptr_t *)sp + pcs_shape_saved(shape, 0) : fp;
        uintptr_t caller_sp;
        if (pcs_shape_kind(rule.shape) == PCS_SHAPE_SP)
            caller_sp = sp + rule.size;
        else if (pcs_shape_kind(rule.shape) == PCS_SHAPE_FP && fp)
            caller_sp = *fp + rule.size;
        else
            break;
        if (PCS_UNLIKELY(!pcs_step_is_plain(sp, caller_sp, limit)))
            break;
        out[n++] = slots ? (uintptr_t)slot : pc;
        shape = rule.shape;
        sp = caller_sp;
    }
    walk->shape = shape;
    walk->frame.caller_sp = sp;
    memset(walk->saved, 0, sizeof walk->saved);
    walk->saved[0] = fp;
    return n;
}

static bool is_unwind_error(pcslot_status status)
{
    return status <= PCSLOT_ERR_UNKNOWN_CODE && status >= PCSLOT_ERR_NOT_AT_CALL;
}

PCS_INLINE pcslot_status collect(struct pcs_here *here, output *out, size_t max, bool slots,
                                 size_t *count)
{
    struct pcs_walk walk;
    pcslot_status status;
    size_t n;
    for (bool hurry = true;; hurry = false) {
        status = pcs_walk_start_here(&walk, NULL, here);
        walk.lenient = !slots;
        walk.hurried = hurry;
        for (n = 0; n < max && (status = pcs_walk_step(&walk)) == PCSLOT_OK;) {
            out[n++] = slots ? (uintptr_t)walk.frame.resolved_slot : walk.frame.pc;
            if (hurry && walk.shape)
                n = pcs_other_tracers() ? run(&walk, out, n, max, slots, true)
                                        : run(&walk, out, n, max, slots, false);
        }
        if (!hurry || status != PCSLOT_ERR_UNKNOWN_REGISTER)
            break;
    }
    /* backtrace(3) includes the pc that it could not step from. A trampoline is no caller. */
    if (!slots && is_unwind_error(status))
        out[n++] = walk.error_pc;
    *count = n;
    return status;
}

int pcs_backtrace_from(void **pcs, int max, struct pcs_here *here)
{
    size_t count = 0;
    if (pcs && max > 0)
        collect(here, (output *)pcs, (size_t)max, false, &count);
    return (int)count;
}

pcslot_status pcs_backtrace_slots_from(uintptr_t **slots, size_t max, size_t *count,
                                       struct pcs_here *here)
{
    if (!count || (max && !slots))
        return PCSLOT_ERR_INVALID;
    pcslot_status status = collect(here, (output *)slots, max, true, count);
    if (*count)
        slots[0] = NULL; /* it is this call's own, and about to go */
    return status;
}

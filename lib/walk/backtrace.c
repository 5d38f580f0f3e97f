/* Whole walks from the caller, into an array.
 *
 * The inner loop keeps track of no register but the frame pointer. The rare frame that needs
 * another (the lazy binder's, or one with a step callback) makes the walk start again,
 * keeping all. */
#include "unwind/trail.h"
#include "walk/walk.h"

/* The caller's array holds pointers of one of two types. */
typedef uintptr_t output __attribute__((may_alias));

/* All of a rule that the inner loop needs. */
struct stride {
    uintptr_t size;
    intptr_t saved_fp;
    bool from_fp;
};

PCS_INLINE bool find_stride(const struct pcs_view *view, _Atomic uint64_t *guess, uintptr_t pc,
                            struct stride *stride)
{
    uint64_t entry = PCS_RELAXED(guess);
    if (PCS_LIKELY(entry >> PCS_TRAIL_PC_SHIFT == pc)) {
        *stride = (struct stride){pcs_trail_size(entry), pcs_trail_saved_fp(entry),
                                  entry & PCS_TRAIL_FROM_FP};
        return true;
    }
    struct pcs_rule rule = pcs_cache_get(view, pc, false);
    enum pcs_shape_kind kind = pcs_shape_kind(rule.shape);
    if (kind != PCS_SHAPE_SP && kind != PCS_SHAPE_FP)
        return false;
    if (pcs_view_key(view->windows, pc) == pc)
        pcs_trail_put(guess, pc, rule);
    *stride = (struct stride){rule.size, pcs_shape_saved(rule.shape, 0), kind == PCS_SHAPE_FP};
    return true;
}

/* The word that holds a slot's real address, or NULL. */
PCS_INLINE uintptr_t *resolve(struct pcs_walk *walk, uintptr_t *slot, bool tracers)
{
    if (!tracers) {
        if (PCS_LIKELY(*slot != (uintptr_t)pcs_trampoline))
            return slot;
        struct pcs_record *record = pcs_stash_live(slot);
        return record ? &record->pc : NULL;
    }
    struct pcs_chain chain;
    return pcs_chain_follow(&walk->session, pcs_site_at(slot), &chain) == PCSLOT_OK ? chain.end
                                                                                    : NULL;
}

/* Steps over ordinary cached frames, and stores each one's pc or resolved slot. */
PCS_INLINE size_t run(struct pcs_walk *walk, output *out, size_t n, size_t max, bool slots,
                      bool tracers)
{
    const uintptr_t limit = walk->limit;
    const uintptr_t offset = pcs_trail_offset();
    uintptr_t sp = walk->frame.caller_sp;
    pcs_shape_apply(walk->shape, sp, walk->saved);
    uintptr_t *fp = walk->saved[0];
    for (uintptr_t *slot;
         n < max && (slot = resolve(walk, (uintptr_t *)sp + PCS_SLOT_OFFSET, tracers));) {
        struct stride stride;
        if (PCS_UNLIKELY(!find_stride(&walk->view, pcs_trail_at(sp, offset), *slot, &stride)))
            break;
        uintptr_t caller_sp = sp + stride.size;
        if (PCS_UNLIKELY(stride.from_fp))
            caller_sp = (fp ? *fp : 0) + stride.size;
        if (PCS_UNLIKELY(!pcs_step_is_plain(sp, caller_sp, limit)))
            break;
        out[n++] = slots ? (uintptr_t)slot : *slot;
        fp = stride.saved_fp ? (uintptr_t *)caller_sp + stride.saved_fp : fp;
        sp = caller_sp;
    }
    walk->shape = PCS_SHAPE_SP; /* which saves nothing more */
    walk->frame.caller_sp = sp;
    memset(walk->saved, 0, sizeof walk->saved);
    walk->saved[0] = fp;
    return n;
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
    if (!slots && pcs_ends_at_frame(status))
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

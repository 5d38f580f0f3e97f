/* One step of a walk: the general way, and the short way for a frame with a compact rule. */
#include "code/code.h"
#include "walk/walk.h"

static pcslot_status resolve_pc(struct pcs_walk *walk)
{
    pcslot_frame *frame = &walk->frame;
    struct pcs_site site = walk->next.site;
    frame->flags = walk->next.interrupted ? PCSLOT_FRAME_INTERRUPTED : 0;
    frame->slot = frame->resolved_slot = site.word;
    frame->hooked_by = NULL;
    walk->site_slot = site.slot;
    if (!site.word) {
        frame->pc = walk->next.pc;
        frame->flags |= PCSLOT_FRAME_READ_ONLY;
        return PCSLOT_OK;
    }
    frame->pc = *site.word;
    if (!pcs_other_tracers() && frame->pc != (uintptr_t)pcs_trampoline)
        return PCSLOT_OK;

    struct pcs_chain chain;
    pcslot_status status = pcs_chain_follow(&walk->session, site, &chain);
    frame->pc = *chain.end;
    frame->resolved_slot = chain.end;
    frame->hooked_by = chain.owner;
    if (chain.owner) /* also for a pc interrupted on a trampoline: this is the return address */
        frame->flags = PCSLOT_FRAME_HOOKED | (chain.read_only ? PCSLOT_FRAME_READ_ONLY : 0);
    if (chain.record && chain.record->link & PCS_RECORD_REDIRECTED)
        frame->flags |= PCSLOT_FRAME_REDIRECTED;
    return status;
}

static pcslot_status arrive(struct pcs_walk *walk)
{
    pcslot_frame *frame = &walk->frame;
    frame->sp = frame->caller_sp;
    if (walk->shape) {
        pcs_shape_apply(walk->shape, frame->sp, walk->saved);
        walk->next.site = pcs_site_at((uintptr_t *)frame->sp + PCS_SLOT_OFFSET);
        walk->next.interrupted = false;
        walk->shape = 0;
    } else {
        memcpy(walk->saved, walk->next.saved, sizeof walk->saved);
    }
    if (walk->next.interrupted) {
        walk->volatiles = walk->next.volatiles;
        walk->crossed_interruption = true;
    }
    pcslot_status status = pcs_walk_may_read(walk, walk->saved[0]);
    if (status == PCSLOT_OK)
        status = pcs_walk_may_read(walk, walk->next.site.word);
    if (status != PCSLOT_OK)
        return status;
    frame->kind = PCSLOT_FRAME_NATIVE;
    frame->fp = walk->saved[0] ? *walk->saved[0] : 0;
    frame->caller_sp = 0;
    frame->return_slot = NULL;
    frame->code = NULL;
    status = resolve_pc(walk);
    walk->next.interrupted = false;
    walk->next.volatiles = (struct pcs_volatiles){NULL, NULL};
    return status;
}

static pcslot_status unwind_compact(struct pcs_walk *walk, struct pcs_rule rule)
{
    pcslot_frame *frame = &walk->frame;
    enum pcs_shape_kind kind = pcs_shape_kind(rule.shape);
    if (kind == PCS_SHAPE_OUTERMOST) {
        walk->status = PCSLOT_END;
        return PCSLOT_OK;
    }
    if (kind == PCS_SHAPE_SIGNAL) {
        frame->kind = PCSLOT_FRAME_SIGNAL;
        void *context = pcs_signal_context(frame->sp);
        pcslot_status status = pcs_walk_may_read(walk, pcs_context_register(context, PCS_REG_SP));
        if (status != PCSLOT_OK)
            return status;
        uintptr_t sp = pcs_walk_aim_at_context(walk, context, true);
        return pcs_walk_set_caller(walk, sp, walk->next.site.word);
    }
    if (kind == PCS_SHAPE_FP && !walk->saved[0])
        return PCSLOT_ERR_UNKNOWN_REGISTER;
    uintptr_t caller_sp = (kind == PCS_SHAPE_FP ? frame->fp : frame->sp) + rule.size;
    pcslot_status status =
        pcs_walk_set_caller(walk, caller_sp, (uintptr_t *)caller_sp + PCS_SLOT_OFFSET);
    if (status != PCSLOT_OK)
        return status;
    walk->shape = rule.shape;
    /* The short way takes it for granted that what it reads lies above the floor. */
    uintptr_t lowest = caller_sp + (uintptr_t)pcs_shape_saved(rule.shape, 0) * PCS_WORD - PCS_WORD;
    if (lowest < walk->floor || caller_sp > walk->limit)
        pcs_walk_write_out_shape(walk);
    return PCSLOT_OK;
}

static PCS_NOINLINE pcslot_status unwind_uncached(struct pcs_walk *walk, bool interrupted)
{
    struct pcs_rule rule;
    struct pcs_full_rule full;
    pcslot_status status =
        pcs_native_rule(&walk->view, walk->frame.pc, walk->frame.sp, interrupted, &rule, &full);
    if (status != PCSLOT_OK)
        return status;
    return rule.shape ? unwind_compact(walk, rule) : pcs_unwind_fully(walk, &full);
}

static pcslot_status unwind(struct pcs_walk *walk)
{
    uintptr_t pc = walk->frame.pc;
    bool interrupted = walk->frame.flags & PCSLOT_FRAME_INTERRUPTED;
    struct pcs_rule rule = pcs_cache_get(&walk->view, pc, interrupted);
    if (!rule.shape && pcs_view_reopen_window(&walk->view, pc))
        rule = pcs_cache_get(&walk->view, pc, interrupted);
    if (rule.shape)
        return unwind_compact(walk, rule);
    if (!pcs_code_lookup(pc - !interrupted, &walk->code))
        return unwind_uncached(walk, interrupted);
    walk->frame.kind = PCSLOT_FRAME_GENERATED;
    walk->frame.code = &walk->code;
    rule = pcs_layout_of(&walk->code)->at_call;
    return rule.shape && !interrupted ? unwind_compact(walk, rule) : pcs_unwind_generated(walk);
}

pcslot_status pcs_walk_step_raw(struct pcs_walk *walk)
{
    const pcslot_frame *frame = &walk->frame;
    pcslot_status status = arrive(walk);
    if (status != PCSLOT_OK)
        return status;
    bool interrupted = frame->flags & PCSLOT_FRAME_INTERRUPTED;
    /* Some ways of starting a stack end it with a return address of 0. */
    if (!frame->pc && !interrupted)
        return PCSLOT_END;
    status = unwind(walk);
    if (interrupted && frame->pc >= (uintptr_t)pcs_trampoline_detour &&
        frame->pc < (uintptr_t)pcs_trampoline_end)
        walk->busy_slot = frame->return_slot;
    return status;
}

pcslot_status pcs_walk_end(struct pcs_walk *walk, pcslot_status status)
{
    walk->error_pc = status == PCSLOT_END ? 0 : walk->frame.pc;
    walk->frame.sp = 0;
    walk->shape = 0;
    return walk->status = status;
}

void pcs_walk_write_out_shape(struct pcs_walk *walk)
{
    if (!walk->shape)
        return;
    memcpy(walk->next.saved, walk->saved, sizeof walk->saved);
    pcs_shape_apply(walk->shape, walk->frame.caller_sp, walk->next.saved);
    walk->next.site = pcs_site_at(walk->frame.return_slot);
    walk->next.interrupted = false;
    walk->shape = 0;
}

struct one_step {
    struct pcs_walk *walk;
    pcslot_status status;
};

static void take_one_step(void *argument)
{
    struct one_step *step = argument;
    step->status = pcs_walk_step(step->walk);
}

PCS_NOINLINE pcslot_status pcs_walk_step(struct pcs_walk *walk)
{
    if (walk->status != PCSLOT_OK)
        return walk->status;
    if (PCS_UNLIKELY(walk->flags & PCSLOT_WALK_SAMPLED) && !walk->guarded) {
        struct one_step step = {walk, PCSLOT_ERR_FAULT};
        pcs_walk_guarded(walk, take_one_step, &step);
        return step.status;
    }
    bool plain = !walk->has_transitions && !(walk->flags & PCSLOT_WALK_MANAGED_ONLY);
    pcslot_status status = plain ? pcs_walk_step_raw(walk) : pcs_walk_step_with_transitions(walk);
    if (status != PCSLOT_OK)
        return pcs_walk_end(walk, status);
    if (PCS_UNLIKELY(walk->probing))
        pcs_walk_write_out_shape(walk);
    return status;
}

/* Takes a step from one shape to the next, if it is a plain one. `code` is NULL for a
 * native frame. */
PCS_INLINE bool step_by_rule(struct pcs_walk *walk, struct pcs_rule rule,
                             const pcslot_code_info *code)
{
    pcslot_frame *frame = &walk->frame;
    pcs_shape shape = walk->shape;
    uintptr_t sp = frame->caller_sp;
    uintptr_t *slot = (uintptr_t *)sp + PCS_SLOT_OFFSET;
    uintptr_t pc = *slot;
    if (shape >> 8)
        pcs_shape_apply(shape, sp, walk->saved); /* doing it again is harmless */
    uintptr_t fp = walk->saved[0] ? *walk->saved[0] : 0;
    uintptr_t caller_sp;
    if (pcs_shape_kind(rule.shape) == PCS_SHAPE_SP)
        caller_sp = sp + rule.size;
    else if (pcs_shape_kind(rule.shape) == PCS_SHAPE_FP)
        caller_sp = fp + rule.size;
    else
        return false;
    if (PCS_UNLIKELY(!pcs_step_is_plain(sp, caller_sp, walk->limit)))
        return false;
    walk->shape = rule.shape;
    frame->kind = code ? PCSLOT_FRAME_GENERATED : PCSLOT_FRAME_NATIVE;
    frame->flags = 0;
    frame->pc = pc;
    frame->sp = sp;
    frame->fp = fp;
    frame->caller_sp = caller_sp;
    frame->slot = frame->resolved_slot = slot;
    frame->return_slot = (uintptr_t *)caller_sp + PCS_SLOT_OFFSET;
    frame->code = code;
    frame->hooked_by = NULL;
    return true;
}

static PCS_NOINLINE bool step_to_generated(struct pcs_walk *walk, uintptr_t pc)
{
    return pc != (uintptr_t)pcs_trampoline && pcs_code_lookup(pc - 1, &walk->code) &&
           step_by_rule(walk, pcs_layout_of(&walk->code)->at_call, &walk->code);
}

/* Takes the step if the slot is unhooked and the caller's rule is at hand. */
PCS_INLINE bool step_quickly(struct pcs_walk *walk)
{
    if (!walk->shape || pcs_other_tracers())
        return false;
    uintptr_t pc = ((uintptr_t *)walk->frame.caller_sp)[PCS_SLOT_OFFSET];
    struct pcs_rule rule = pcs_cache_get(&walk->view, pc, false);
    return PCS_LIKELY(rule.shape) ? step_by_rule(walk, rule, NULL) : step_to_generated(walk, pc);
}

pcslot_status pcs_iter_next(pcslot_iter *iter, const pcslot_frame **frame)
{
    struct pcs_walk *walk = pcs_walk_of_iter(iter);
    if (PCS_UNLIKELY(!walk || !frame))
        return PCSLOT_ERR_INVALID;
    *frame = &walk->frame;
    return step_quickly(walk) ? PCSLOT_OK : pcs_walk_step(walk);
}

struct batch {
    struct pcs_walk *walk;
    uintptr_t **slots; /* one of these two */
    uintptr_t *pcs;
    size_t max;
    volatile size_t count; /* a fault may cut the loop short */
    pcslot_status status;
};

static void fill(void *argument)
{
    struct batch *batch = argument;
    struct pcs_walk *walk = batch->walk;
    pcslot_status status = PCSLOT_OK;
    for (size_t n = 0;
         n < batch->max && (step_quickly(walk) || (status = pcs_walk_step(walk)) == PCSLOT_OK);) {
        if (batch->slots)
            batch->slots[n] = walk->frame.resolved_slot;
        else
            batch->pcs[n] = walk->frame.pc;
        batch->count = ++n;
    }
    batch->status = status;
}

static pcslot_status run_batch(struct batch *batch, size_t *count)
{
    if (!batch->walk || !count || (batch->max && !batch->slots && !batch->pcs))
        return PCSLOT_ERR_INVALID;
    batch->status = PCSLOT_ERR_FAULT;
    if (batch->walk->status == PCSLOT_OK && batch->walk->flags & PCSLOT_WALK_SAMPLED)
        pcs_walk_guarded(batch->walk, fill, batch);
    else
        fill(batch);
    *count = batch->count;
    return batch->status;
}

pcslot_status pcs_iter_slots(pcslot_iter *iter, uintptr_t **slots, size_t max, size_t *count)
{
    return run_batch(&(struct batch){.walk = pcs_walk_of_iter(iter), .slots = slots, .max = max},
                     count);
}

pcslot_status pcs_iter_pcs(pcslot_iter *iter, uintptr_t *pcs, size_t max, size_t *count)
{
    struct batch batch = {.walk = pcs_walk_of_iter(iter), .max = max};
    batch.pcs = pcs;
    return run_batch(&batch, count);
}

uintptr_t pcs_iter_error_pc(const pcslot_iter *iter)
{
    const struct pcs_walk *walk = pcs_walk_of_iter(iter);
    return walk ? walk->error_pc : 0;
}

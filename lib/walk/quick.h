/* The short ways to take steps, for frames whose shapes are at hand. They need `walk->shape`, and
 * leave anything unusual to pcs_walk_step. */
#ifndef PCS_QUICK_H
#define PCS_QUICK_H

#include "code/code.h"
#include "walk/walk.h"

#pragma GCC visibility push(hidden)

/* Where a frame ends, if that needs no closer look. A shape at a call keeps what the next step
 * reads between its base, which is sp or fp, and the caller's sp. */
PCS_INLINE bool pcs_find_caller(struct pcs_hit hit, uintptr_t sp, uintptr_t *const *fp,
                                uintptr_t limit, uintptr_t *caller_sp)
{
    uintptr_t base = sp;
    if (PCS_UNLIKELY(hit.shape->kind != PCS_SHAPE_SP)) {
        if (hit.shape->kind != PCS_SHAPE_FP || !*fp)
            return false;
        base = **fp;
        if (base < sp || base > limit || base % PCS_WORD)
            return false;
    }
    *caller_sp = base + hit.size;
    return *caller_sp + PCS_HOME_AREA <= limit;
}

/* Shows the next frame, whose slot is unhooked. `code` is NULL for a native frame. */
PCS_INLINE bool pcs_step_by_shape(struct pcs_walk *walk, uintptr_t *slot, uintptr_t pc,
                                  struct pcs_hit hit, const pcslot_code_info *code)
{
    pcslot_frame *frame = &walk->frame;
    uintptr_t sp = frame->caller_sp;
    uintptr_t caller_sp;
    pcs_shape_apply(walk->shape, sp, walk->saved); /* doing it again is harmless */
    uintptr_t *fp = walk->saved[0];
    if (PCS_UNLIKELY(!pcs_find_caller(hit, sp, &fp, walk->limit, &caller_sp)))
        return false;
    if (PCS_LINK_REGISTER)
        walk->site = pcs_site_of(slot, sp, walk->shape->signing);
    walk->shape = hit.shape;
    frame->kind = code ? PCSLOT_FRAME_GENERATED : PCSLOT_FRAME_NATIVE;
    frame->flags = 0;
    frame->pc = pc;
    frame->sp = sp;
    frame->fp = fp ? *fp : 0;
    frame->caller_sp = caller_sp;
    frame->slot = frame->resolved_slot = slot;
    frame->return_slot = pcs_shape_slot(hit.shape, caller_sp);
    frame->code = code;
    frame->hooked_by = NULL;
    return true;
}

/* Generated frames mostly have the shape of the one before. Saying so with a branch lets the step
 * go ahead while the lookup is still under way. */
PCS_INLINE const struct pcs_shape *pcs_likely_same(const struct pcs_shape *found,
                                                   const struct pcs_shape *before)
{
    const struct pcs_shape *unseen = before;
    __asm__("" : "+r"(unseen));
    if (PCS_LIKELY(found == before))
        return unseen;
    __asm__ volatile("");
    return found;
}

/* Takes a step to a registered object's frame, if its slot is unhooked. */
PCS_INLINE bool pcs_step_to_generated(struct pcs_walk *walk)
{
    uintptr_t *slot = pcs_shape_slot(walk->shape, walk->frame.caller_sp);
    uintptr_t pc = pcs_strip(*slot);
    if (!pcs_code_by_hint(pc - 1, &walk->code))
        return false;
    const struct pcs_shape *shape =
        pcs_likely_same(pcs_layout_of(&walk->code)->at_call, walk->shape);
    return shape && pcs_step_by_shape(walk, slot, pc, pcs_hit_of(shape), &walk->code);
}

/* The caller's array holds pointers of one of two types. */
typedef uintptr_t pcs_output __attribute__((may_alias));

/* What pcs_run does. */
#define PCS_RUN_SLOTS 1u     /* it stores resolved slots, and not pcs */
#define PCS_RUN_REGISTERS 2u /* it keeps track of more registers than the frame pointer */
#define PCS_RUN_TRACERS 4u   /* there are other tracers */
#define PCS_RUN_PLAIN 8u     /* it stops at hooked and at generated frames */

/* The word that holds a slot's real address, or NULL. */
PCS_INLINE uintptr_t *pcs_run_resolve(struct pcs_walk *walk, struct pcs_site site, unsigned how)
{
    if (how & PCS_RUN_TRACERS) {
        struct pcs_chain chain;
        return pcs_chain_follow(&walk->session, site, &chain) == PCSLOT_OK ? chain.end : NULL;
    }
    if (how & PCS_RUN_PLAIN || PCS_LIKELY(pcs_strip(*site.word) != (uintptr_t)pcs_trampoline))
        return site.word;
    struct pcs_record *record = pcs_stash_live(site.slot);
    return record ? &record->pc : NULL;
}

/* Steps over frames without showing them, and stores what each has from out[*count] up to
 * out[max - 1]. A step must follow before the frame is looked at. With PCS_RUN_REGISTERS, the count
 * is right even after a fault. */
PCS_INLINE void pcs_run(struct pcs_walk *walk, pcs_output *out, volatile size_t *count, size_t max,
                        unsigned how)
{
    const uintptr_t limit = walk->limit;
    const struct pcs_shape *shape = walk->shape;
    pcs_guess *guess = walk->guess;
    uintptr_t sp = walk->frame.caller_sp;
    pcs_shape_apply(shape, sp, walk->saved);
    uintptr_t *fp = walk->saved[0];
    size_t n = *count;
    while (n < max) {
        uintptr_t *word = pcs_run_resolve(walk, pcs_site_of(pcs_shape_slot(shape, sp), sp, 0), how);
        if (PCS_UNLIKELY(!word))
            break;
        uintptr_t pc = pcs_strip(*word);
        guess = pcs_trail_follow(guess, sp);
        struct pcs_hit hit = pcs_trail_find(&walk->view, guess, pc);
        pcslot_code_info code;
        if (!(how & PCS_RUN_PLAIN) && PCS_UNLIKELY(!hit.shape->kind) &&
            pcs_code_by_hint(pc - 1, &code) && pcs_layout_of(&code)->at_call)
            hit = pcs_hit_of(pcs_likely_same(pcs_layout_of(&code)->at_call, shape));
        uintptr_t caller_sp;
        if (PCS_UNLIKELY(!pcs_find_caller(hit, sp, &fp, limit, &caller_sp)))
            break;
        out[n++] = how & PCS_RUN_SLOTS ? (uintptr_t)word : pc;
        guess++;
        shape = hit.shape;
        sp = caller_sp;
        fp = shape->saved[0] ? (uintptr_t *)sp + shape->saved[0] : fp;
        if (how & PCS_RUN_REGISTERS) {
            pcs_shape_apply(shape, sp, walk->saved);
            *count = n;
        }
    }
    if (!(how & PCS_RUN_REGISTERS))
        memset(walk->saved, 0, sizeof walk->saved);
    walk->saved[0] = fp;
    walk->shape = shape;
    walk->guess = guess;
    walk->frame.caller_sp = sp;
    *count = n;
}

#pragma GCC visibility pop

#endif

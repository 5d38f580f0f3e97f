/* Decides whether an interrupted thread may rest: only where its stack can be walked and rewritten.
 * Elsewhere it is interrupted again a little later. */
#include "gc/interrupt.h"

/* Enough to get from a C library function out to the tracer or unwinder that called it. */
#define FRAMES_TO_CHECK 16

struct pcs_hazards pcs_hazards;

static bool is_in(const struct pcs_span *span, uintptr_t pc)
{
    return pc >= (uintptr_t)span->start && pc < (uintptr_t)span->end;
}

static bool is_in_unwinder(uintptr_t pc)
{
    for (size_t i = 0; i < PCS_COUNT(pcs_hazards.unwinders); i++)
        if (is_in(&pcs_hazards.unwinders[i], pc))
            return true;
    return false;
}

/* The end of longjmp looks like a return through a register. If the pc there is a tracer's
 * trampoline, the tracer has not heard of the jump yet, and has no stash for it. */
static bool is_jumping(const pcslot_frame *frame)
{
    return frame->flags & PCSLOT_FRAME_INTERRUPTED && !frame->code && frame->caller_sp &&
           !pcs_walk_returns_plainly(pcs_walk_of_frame(frame)) && pcs_other_tracers();
}

static PCS_NOINLINE bool has_good_frames(const struct pcs_mutator *mutator, void *context,
                                         bool generated_only)
{
    pcslot_walk_options options = {sizeof options, 0, mutator->thread, pcs_transitions_of(mutator)};
    pcslot_iter iter;
    const pcslot_frame *frame;
    const struct pcs_walk *walk = (const struct pcs_walk *)&iter;
    pcs_iter_init_context(&iter, context, &options);
    for (int i = 0; i < FRAMES_TO_CHECK; i++) {
        pcslot_status status = pcs_iter_next(&iter, &frame);
        /* An error further out would be there at any other place too. The collector will
         * meet it. */
        if (status != PCSLOT_OK)
            return status == PCSLOT_ERR_OTHER_THREAD ||
                   (i >= pcs_hazards.doubtful_steps && status != PCSLOT_ERR_BUSY &&
                    status != PCSLOT_ERR_NOT_AT_CALL &&
                    walk->error_pc != (uintptr_t)pcs_landing_pad);
        if (walk->busy_slot || is_in_unwinder(frame->pc) || is_jumping(frame))
            return false;
        if (!i && !frame->code && (generated_only || is_in(&pcs_hazards.loader, frame->pc)))
            return false;
    }
    return true;
}

bool pcs_is_good_place(const struct pcs_mutator *mutator, void *context, uint32_t flags)
{
    if (mutator->no_stop || mutator->local->changing || mutator->local->reporting ||
        pcs_built_in_is_busy())
        return false;
    bool muted = pcs_mute_built_in_if_unwinding(); /* the walk may call traced callbacks */
    bool good = has_good_frames(mutator, context, flags & PCSLOT_STOP_IN_GENERATED);
    if (muted)
        pcs_mute_built_in(false);
    return good;
}

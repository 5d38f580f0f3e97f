/* Stopping by signal, as the signalled thread sees it: it rests only where its stack can be walked
 * and rewritten, and otherwise asks to be signalled again a little later. */
#include "gc/mutator.h"

/* Enough to get from a C library function out to the tracer or unwinder that called it. */
#define FRAMES_TO_CHECK 16

/* An unwinder at work holds return addresses in its own memory, and the lock that
 * publishing needs. */
#define MAX_UNWINDERS 4
static struct pcs_span unwinders[MAX_UNWINDERS];

/* While it binds a function, a mark could move on to that function's slot, and it may be setjmp. */
static struct pcs_span loader;

static bool note_module(const struct pcs_module *module, void *tls, void *count)
{
    (void)tls;
    size_t *n = count;
    uintptr_t in_loader = (uintptr_t)pcs_os_module_symbol(module, "_dl_debug_state");
    if (in_loader && *module->name && module->permanent)
        pcs_os_module_segment(module, in_loader, PCS_SEGMENT_TEXT, &loader);
    uintptr_t entry = (uintptr_t)pcs_os_module_symbol(module, "_Unwind_GetCFA");
    /* A program that has one linked in would never be stopped at all. */
    if (entry && *n < MAX_UNWINDERS && *module->name && module->permanent &&
        pcs_os_module_segment(module, entry, PCS_SEGMENT_TEXT, &unwinders[*n]))
        ++*n;
    return false;
}

void pcs_stop_by_signal_init(void)
{
    size_t count = 0;
    pcs_os_each_module(note_module, &count);
}

static bool is_in(const struct pcs_span *span, uintptr_t pc)
{
    return pc >= (uintptr_t)span->start && pc < (uintptr_t)span->end;
}

static bool is_in_unwinder(uintptr_t pc)
{
    for (size_t i = 0; i < MAX_UNWINDERS; i++)
        if (is_in(&unwinders[i], pc))
            return true;
    return false;
}

/* The end of longjmp looks like a return through a register. If the pc there is a tracer's
 * trampoline, the tracer has not heard of the jump yet, and has no stash for it. */
static bool is_jumping(const pcslot_frame *frame)
{
    return frame->flags & PCSLOT_FRAME_INTERRUPTED && !frame->code && frame->caller_sp &&
           frame->return_slot != (uintptr_t *)frame->caller_sp + PCS_SLOT_OFFSET &&
           pcs_other_tracers();
}

static PCS_NOINLINE bool has_good_frames(void *context, bool generated_only)
{
    pcslot_walk_options options = {.size = sizeof options, .transitions = pcs_own_transitions()};
    pcslot_iter iter;
    const pcslot_frame *frame;
    const struct pcs_walk *walk = (const struct pcs_walk *)&iter;
    pcs_iter_init_context(&iter, context, &options);
    for (int i = 0; i < FRAMES_TO_CHECK; i++) {
        pcslot_status status = pcs_iter_next(&iter, &frame);
        /* An error further out would be there at any other place too. The collector will
         * meet it. */
        if (status != PCSLOT_OK)
            return i && status != PCSLOT_ERR_BUSY && status != PCSLOT_ERR_NOT_AT_CALL &&
                   walk->error_pc != (uintptr_t)pcs_landing_pad;
        if (walk->busy_slot || is_in_unwinder(frame->pc) || is_jumping(frame))
            return false;
        if (!i && !frame->code && (generated_only || is_in(&loader, frame->pc)))
            return false;
    }
    return true;
}

static bool is_good_place(void *context, bool generated_only)
{
    if (pcs_this_mutator.no_stop || pcs_this_thread.changing || pcs_this_thread.reporting ||
        pcs_built_in_is_busy())
        return false;
    bool muted = pcs_mute_built_in_if_unwinding(); /* the walk may call traced callbacks */
    bool good = has_good_frames(context, generated_only);
    if (muted)
        pcs_mute_built_in(false);
    return good;
}

void pcs_stop_by_signal(void *context)
{
    struct pcs_mutator *self = &pcs_this_mutator;
    if ((self->state & (PCS_WANTED | PCS_SAFE)) != PCS_WANTED)
        return;
    /* A signal that was blocked can arrive during a cooperative stop. A later collector sets its
     * flags and then reads `handling`, so one sees the other. */
    uint32_t flags = pcs_stopping.flags;
    self->handling = flags;
    bool stops = flags & PCSLOT_STOP_BY_SIGNAL && flags == pcs_stopping.flags &&
                 is_good_place(context, flags & PCSLOT_STOP_IN_GENERATED);
    if (stops) {
        struct pcs_rest rest = {.context = context};
        pcs_rest_begin(&rest, 0);
        pcs_rest_end();
    }
    self->handling = 0;
    uint32_t state = PCS_WANTED;
    if (!stops && pcs_stopping.flags & PCSLOT_STOP_BY_SIGNAL &&
        atomic_compare_exchange_strong(&self->state, &state, PCS_WANTED | PCS_DECLINED)) {
        pcs_stopping.awaited--; /* the collector counts it again when it signals again */
        pcs_os_wake(&pcs_stopping.awaited);
    }
}

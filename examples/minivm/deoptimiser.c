/* Optimised code assumes that the globals it reads keep their first values. When one changes, new
 * calls go to baseline code, and so must the frames that are in the middle of a call: each is
 * redirected to the point after the same call in its function's baseline code.
 *
 * The tiers share a frame layout, so there is no state to translate. A runtime whose tiers differ
 * would redirect to a stub that rebuilds the frame, and ask for the original pc. */
#include "vm.h"

bool reads_global(const struct function *function, size_t global)
{
    for (size_t i = 0; i < function->instruction_count; i++)
        if (function->instructions[i].op == OP_GLOBAL &&
            function->instructions[i].operand == (value)global)
            return true;
    return false;
}

static uintptr_t baseline_pc(const struct code *optimised, uintptr_t pc)
{
    const struct function *function = optimised->function;
    for (size_t i = 0; i < function->instruction_count; i++)
        if (optimised->return_offsets[i] == pc - (uintptr_t)optimised->start)
            return (uintptr_t)function->baseline->start + function->baseline->return_offsets[i];
    fail(EXIT_RUNTIME, "a frame of '%s' is not at a call", function->name);
}

static void redirect_invalid_frames(struct thread *thread)
{
    pcslot_walk_options options = managed_frames(thread);
    pcslot_iter iter;
    const pcslot_frame *frame;
    pcslot_status status = pcslot_iter_init(&iter, &options);
    while (status == PCSLOT_OK && (status = pcslot_iter_next(&iter, &frame)) == PCSLOT_OK) {
        if (!frame->code || frame->flags & PCSLOT_FRAME_REDIRECTED)
            continue;
        const struct code *code = frame->code->data;
        if (code->tier == TIER_BASELINE || code == code->function->optimised)
            continue;
        /* If code moves before the frame resumes, libpcslot moves this target along. */
        check(pcslot_frame_redirect(frame, baseline_pc(code, frame->pc), NULL), "redirect a frame");
        thread->vm->stats.frames_deoptimised++;
    }
    check(status, "walk the stack");
}

void deoptimise(struct thread *thread, size_t global)
{
    struct program *program = &thread->vm->program;
    for (size_t i = 0; i < program->function_count; i++) {
        struct function *function = &program->functions[i];
        if (reads_global(function, global)) {
            function->optimised = NULL;
            code_update_entry(function);
        }
    }
    redirect_invalid_frames(thread);
}

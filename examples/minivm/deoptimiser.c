/* Optimised code assumes that the globals it reads keep their first values. When one changes, new
 * calls go to baseline code, and so must the frames that are in the middle of a call, on any stack:
 * each is redirected to the point after the same call in its function's baseline code.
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
    const struct instruction *call = code_call_at(optimised, pc - (uintptr_t)optimised->start);
    const struct code *baseline = function->baseline;
    return (uintptr_t)baseline->start + baseline->return_offsets[call - function->instructions];
}

static void redirect_invalid_frames(struct task *task, pcslot_iter *iter)
{
    const pcslot_frame *frame;
    pcslot_status status;
    while ((status = pcslot_iter_next(iter, &frame)) == PCSLOT_OK) {
        if (!frame->code || frame->flags & PCSLOT_FRAME_REDIRECTED)
            continue;
        const struct code *code = frame->code->data;
        if (code->tier == TIER_BASELINE || code == code->function->optimised)
            continue;
        /* If code moves before the frame resumes, libpcslot moves this target along. */
        check(pcslot_frame_redirect(frame, baseline_pc(code, frame->pc), NULL), "redirect a frame");
        task->vm->stats.frames_deoptimised++;
    }
    check(status, "walk the stack");
}

void deoptimise(struct task *task, size_t global)
{
    struct program *program = &task->vm->program;
    struct world world = world_stop(task);
    program->globals[global].changed = true;
    for (size_t i = 0; i < program->function_count; i++) {
        struct function *function = &program->functions[i];
        if (reads_global(function, global)) {
            function->optimised = NULL;
            code_update_entry(function);
        }
    }
    world_walk(&world, PCSLOT_WALK_MANAGED_ONLY, redirect_invalid_frames);
    world_resume(&world);
}

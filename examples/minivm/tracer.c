/* A tracer inside the runtime, for --trace: it hooks the return of every frame that compiled code
 * has, and of every helper. So each return address that a collection must rewrite is off the stack,
 * on any platform. */
#include "vm.h"

static void on_return(pcslot_return *ret, void *data)
{
    struct vm *vm = data;
    /* The other reason is that a fiber was freed before it finished. */
    if (ret->reason == PCSLOT_RETURNED)
        vm->stats.hooks_returned++;
    else
        vm->stats.hooks_abandoned++;
}

static void find_own(const pcslot_return *hook, pcslot_return_fn function, void *data, void *found)
{
    (void)hook, (void)data;
    *(bool *)found |= function == on_return;
}

/* Watermarks and redirections are hooks too, so the frame's flags do not tell. */
static bool is_traced(const pcslot_frame *frame)
{
    bool found = false;
    pcslot_hook_each(frame->return_slot, find_own, &found);
    return found;
}

void trace_frames(struct task *task)
{
    struct vm *vm = task->vm;
    pcslot_hook hook = {.size = sizeof hook, .on_return = on_return, .data = vm};
    pcslot_walk_options options = walk_options(task, 0);
    pcslot_iter iter;
    const pcslot_frame *frame;
    pcslot_status status = pcslot_iter_init(&iter, &options);
    while (status == PCSLOT_OK && (status = pcslot_iter_next(&iter, &frame)) == PCSLOT_OK) {
        if (frame->kind == PCSLOT_FRAME_NATIVE)
            continue;
        /* An earlier call has hooked the frames beyond. */
        if (frame->kind == PCSLOT_FRAME_ENTRY || is_traced(frame))
            return;
        check(pcslot_hook_frame(frame, &hook), "hook a frame");
        vm->stats.hooks_set++;
    }
    check(status, "walk the stack");
}

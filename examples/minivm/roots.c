/* Finds the objects that stacks hold, precisely, and updates them.
 *
 * The walks are full ones. An object in a callee-saved register lies wherever a callee has put that
 * register, and the callee may be any C function, so its frame cannot be jumped over. */
#include "vm.h"

struct scan {
    struct vm *vm;
    size_t frames;        /* generated ones */
    uintptr_t native_low; /* where the C frames just passed begin, or 0 */
};

static void update_registers(const struct scan *scan, const pcslot_frame *frame, int count)
{
    struct vm *vm = scan->vm;
    for (int i = 0; i < count; i++) {
        /* In a callee's frame, in a parked context, or where a stopped thread will load it from. */
        uintptr_t *place = pcslot_frame_register(frame, codegen_register_number(i));
        if (!place)
            check(PCSLOT_ERR_UNKNOWN_REGISTER, "find an object in a register");
        if (!heap_update(&vm->heap, (value *)place))
            continue;
        vm->stats.register_roots++;
        if (scan->native_low && (uintptr_t)place - scan->native_low < frame->sp - scan->native_low)
            vm->stats.saved_by_c++;
    }
}

static void scan_frame(const pcslot_frame *frame, void *data)
{
    struct scan *scan = data;
    struct vm *vm = scan->vm;
    if (!frame->code) {
        scan->native_low = scan->native_low ? scan->native_low : frame->sp;
        return;
    }
    /* The offset is the real one, whatever hooks the slot, and it names the call and its map. */
    pcslot_roots roots = {.size = sizeof roots};
    check(pcslot_frame_roots(frame, &roots), "find a frame's roots");
    const struct instruction *call = code_call_at(frame->code->data, roots.offset);
    for (int cell = 0; call->cell_types[cell]; cell++)
        if (call->cell_types[cell] == TYPE_OBJECT)
            vm->stats.cell_roots += heap_update(&vm->heap, (value *)&roots.spill_low[cell]);
    update_registers(scan, frame, call->register_count);
    scan->native_low = 0;
    scan->frames++;
}

static void scan_stack(struct task *task, pcslot_iter *iter)
{
    struct scan scan = {.vm = task->vm};
    if (task->watermark) {
        /* It stops at the first frame that has not run since the last scan, and marks the top.
         * No frame behind the mark changes, as helpers never write to their callers' cells. */
        check(pcslot_watermark_scan(task->watermark, iter, scan_frame, &scan, NULL),
              "scan a stack");
    } else {
        const pcslot_frame *frame;
        pcslot_status status;
        while ((status = pcslot_iter_next(iter, &frame)) == PCSLOT_OK)
            scan_frame(frame, &scan);
        check(status, "scan a stack");
    }
    task->vm->stats.frames_scanned += scan.frames;
    task->vm->stats.parked_stacks += task->parked;
}

/* When old objects move too, no frame can be skipped. */
static void scan_whole_stack(struct task *task, pcslot_iter *iter)
{
    if (task->watermark)
        pcslot_watermark_clear(task->watermark);
    scan_stack(task, iter);
}

/* Only for --stats: this is the very walk that watermarks save. */
static void count_frames(struct task *task, pcslot_iter *iter)
{
    const pcslot_frame *frame;
    pcslot_status status;
    while ((status = pcslot_iter_next(iter, &frame)) == PCSLOT_OK)
        task->vm->stats.frames_present += frame->code != NULL;
    check(status, "walk a stack");
}

void roots_update(const struct world *world, bool minor)
{
    struct vm *vm = world->self->vm;
    for (struct task *task = vm->tasks; task; task = task->next)
        heap_update(&vm->heap, &task->held);
    world_walk(world, 0, minor ? scan_stack : scan_whole_stack);
    if (vm->show_stats)
        world_walk(world, PCSLOT_WALK_MANAGED_ONLY, count_frames);
}

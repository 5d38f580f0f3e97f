/* A copying collector for code. Each full collection frees what is dead, moves all the rest to a
 * new space, and poisons the old one.
 *
 * Nothing here knows about tracers. A return address may be on the stack, in a tracer's stash, or
 * in both; the transaction rewrites it wherever it is. */
#include "vm.h"

static uintptr_t mark_frame(const pcslot_frame *frame, void *data)
{
    struct vm *vm = data;
    struct code *code = frame->code->data;
    code->on_stack = true;
    vm->stats.frames_moved++;
    vm->stats.hooked_frames += (frame->flags & PCSLOT_FRAME_HOOKED) != 0;
    vm->stats.signed_frames += *frame->resolved_slot != frame->pc;
    return 0; /* the destination is declared later, when it is known what survives */
}

/* One transaction takes any number of stacks. */
static void add_stack(struct task *task, pcslot_iter *iter)
{
    check(pcslot_reloc_add_stack(task->vm->reloc, iter, mark_frame, task->vm), "walk the stack");
}

/* Invalid code lives on while it has frames: a redirected frame belongs to it until it resumes. */
static void free_dead_code(struct vm *vm)
{
    struct code **link = &vm->codes;
    while (*link) {
        struct code *code = *link;
        if (code->on_stack || code == code->function->baseline ||
            code == code->function->optimised) {
            code->on_stack = false;
            link = &code->next;
        } else {
            code_free(link);
            vm->stats.codes_freed++;
        }
    }
}

void code_move_all(const struct world *world)
{
    struct vm *vm = world->self->vm;
    check(pcslot_reloc_begin(&vm->reloc), "begin a relocation");
    /* Every frame of moving code must be rewritten, so watermarks are of no help here. */
    world_walk(world, PCSLOT_WALK_MANAGED_ONLY, add_stack);
    free_dead_code(vm);

    struct space space = space_create(vm->codes);
    for (struct code *code = vm->codes; code; code = code->next) {
        code->destination = space_copy(&space, code);
        /* An error here comes back from pcslot_reloc_prepare(). */
        pcslot_reloc_move(vm->reloc, code->handle, (uintptr_t)code->destination);
    }
    space_seal(&space);

    /* If this fails, no frame has changed and the old space is whole. A runtime could abort the
     * transaction and carry on without moving. */
    check(pcslot_reloc_prepare(vm->reloc), "prepare a relocation");
    check(pcslot_reloc_commit(vm->reloc), "commit a relocation");

    for (struct code *code = vm->codes; code; code = code->next)
        code->start = code->destination;
    for (size_t i = 0; i < vm->program.function_count; i++)
        code_update_entry(&vm->program.functions[i]);
    space_flip(vm, space);
    events_poll(vm);
}

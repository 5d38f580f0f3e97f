/* Stopping all threads, and starting a walk of every stack.
 *
 * Threads stop only at polls and in brackets, where they hold no lock or go on to release it. So
 * minivm may call malloc with the world stopped. A runtime that stops by signal must not. */
#include "vm.h"

struct world world_stop(struct task *self)
{
    /* Every thread polls or is in a bracket, so only a debugger or a busy machine can delay it. */
    pcslot_stop_options options = {.size = sizeof options, .timeout_ms = PCSLOT_FOREVER};
    struct world world = {.self = self};
    /* If another thread is first, this one is at a safepoint until its own turn comes. */
    check(pcslot_world_stop(&options, &world.threads, NULL), "stop the threads");
    self->vm->stats.threads_stopped += pcslot_world_count(world.threads);
    return world;
}

void world_resume(const struct world *world)
{
    check(pcslot_world_resume(world->threads), "resume the threads");
}

struct visitor {
    struct task *task;
    stack_fn visit;
};

static void visit_own(pcslot_iter *iter, void *data)
{
    const struct visitor *visitor = data;
    visitor->visit(visitor->task, iter);
}

/* pcslot_iter_init() would report some registers at a copy, where a change would be lost. */
static void walk_own(struct task *task, uint32_t flags, stack_fn visit)
{
    pcslot_walk_options options = walk_options(task, flags);
    check(pcslot_walk_here(&options, visit_own, &(struct visitor){task, visit}), "walk the stack");
}

static void walk_stopped(const pcslot_world *threads, size_t index, uint32_t flags, stack_fn visit)
{
    void *attached_with;
    pcslot_world_thread(threads, index, &attached_with);
    struct task *task = attached_with;
    while (task->resumed) /* the thread is on a fiber's stack */
        task = task->resumed;
    pcslot_iter iter;
    check(pcslot_world_iter(threads, index, &iter, flags), "walk a thread's stack");
    visit(task, &iter);
}

/* Tracers keep their records by thread, so the walk is told whose stack it is, if anyone's. */
static void walk_parked(struct task *task, uint32_t flags, stack_fn visit)
{
    pcslot_walk_options options = walk_options(task, flags | PCSLOT_WALK_AT_CALL);
    options.thread = task->owner;
    pcslot_iter iter;
    check(pcslot_iter_init_context(&iter, context_registers(task->context), &options),
          "walk a parked stack");
    visit(task, &iter);
}

void world_walk(const struct world *world, uint32_t flags, stack_fn visit)
{
    walk_own(world->self, flags, visit);
    for (size_t i = 0; i < pcslot_world_count(world->threads); i++)
        walk_stopped(world->threads, i, flags, visit);
    for (struct task *task = world->self->vm->tasks; task; task = task->next)
        if (task->parked)
            walk_parked(task, flags, visit);
}

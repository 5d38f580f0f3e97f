/* One collection, on whichever thread needs it. A full one moves all objects and all code. A minor
 * one moves young objects only. */
#include "vm.h"

#define MAX_LIVE_OBJECTS 1000000

static void move_objects(const struct world *world, bool minor)
{
    struct vm *vm = world->self->vm;
    heap_begin(&vm->heap, minor);
    roots_update(world, minor);
    size_t moved = heap_finish(&vm->heap);
    vm->stats.objects_moved += moved;
    if (!minor && moved > MAX_LIVE_OBJECTS)
        fail(EXIT_PROGRAM, "more than %d objects are in use", MAX_LIVE_OBJECTS);
}

void collect(struct task *task, enum collection wanted)
{
    struct vm *vm = task->vm;
    struct world world = world_stop(task);
    bool minor = wanted == COLLECT_YOUNG && vm->generational && heap_has_room_for_minor(&vm->heap);
    struct stack_table *table = vm->show_stack && !minor ? stack_table_take(task) : NULL;

    move_objects(&world, minor);
    if (!minor)
        code_move_all(&world);
    vm->stats.collections++;
    vm->stats.minor_collections += minor;

    if (table) {
        stack_table_print(table, task);
        vm->show_stack = false;
    }
    world_resume(&world);
}

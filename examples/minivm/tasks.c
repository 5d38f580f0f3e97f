/* The list of threads and fibers.
 *
 * Only attached threads change it, outside brackets, and there is no safepoint while they hold its
 * lock. So a collector reads it without the lock. */
#include "vm.h"

#include <stdlib.h>

#define MAX_TASKS 1000

struct task *task_create(struct vm *vm, enum task_kind kind, int line)
{
    struct task *task = allocate(1, sizeof *task);
    task->vm = vm;
    task->kind = kind;
    /* A watermark belongs to a stack, whichever thread runs on it. */
    if (vm->generational)
        check(pcslot_watermark_create(NULL, &task->watermark), "create a watermark");

    lock_take(vm->task_lock);
    bool too_many = vm->task_count++ == MAX_TASKS;
    task->id = vm->next_task_id++;
    task->busy = true;
    task->next = vm->tasks;
    vm->tasks = task;
    lock_drop(vm->task_lock);
    if (too_many)
        fail_at(vm->program.path, line, "more than %d threads and fibers", MAX_TASKS);
    return task;
}

struct task *task_find(const struct vm *vm, enum task_kind kind, value id)
{
    for (struct task *task = vm->tasks; task; task = task->next)
        if (task->kind == kind && task->id == id)
            return task;
    return NULL;
}

value task_offer(struct task *task)
{
    struct vm *vm = task->vm;
    value id = task->id;
    lock_take(vm->task_lock);
    task->busy = false;
    lock_drop(vm->task_lock);
    return id;
}

void task_free(struct task *task)
{
    struct vm *vm = task->vm;
    lock_take(vm->task_lock);
    struct task **link = &vm->tasks;
    while (*link != task)
        link = &(*link)->next;
    *link = task->next;
    vm->task_count--;
    lock_drop(vm->task_lock);
    pcslot_watermark_destroy(task->watermark);
    free(task);
}

/* The language's threads. Each is attached while it runs, so that any other can stop it. */
#include "vm.h"

#include <inttypes.h>

#define THREAD_STACK_SIZE (4ul << 20)

void thread_attach(struct task *task, size_t managed_stack_size)
{
    task->stack_limit = (uintptr_t)__builtin_frame_address(0) - managed_stack_size;
    task->context = context_adopt();
    task->owner = pcslot_thread_self();
    /* Compiled code tests this word, and calls pcslot_safepoint() only when it is set. */
    task->safepoint_word = pcslot_safepoint_word();
    check(pcslot_thread_attach(&task->transitions, task), "attach a thread");
}

void thread_detach(struct task *task)
{
    check(pcslot_thread_detach(), "detach a thread");
    context_free(task->context);
}

static void run_thread(void *data)
{
    struct task *task = data;
    thread_attach(task, THREAD_STACK_SIZE / 2);
    /* Until now, collections could move the argument without waiting for this thread. */
    task->result = call_managed(task, task->function, &task->held);
    thread_detach(task);
}

value thread_spawn(struct task *self, const struct function *function, value object, int line)
{
    struct task *task = task_create(self->vm, TASK_THREAD, line);
    task->function = function;
    task->held = object;
    task->thread = os_thread_start(run_thread, task, THREAD_STACK_SIZE);
    return task_offer(task);
}

/* A thread that blocks cannot poll. In a bracket it counts as stopped: collectors rewrite its stack
 * from this function outwards, and pcslot_native_leave() waits until they are done. */
static value await(struct task *task)
{
    pcslot_bracket bracket;
    check(pcslot_native_enter(&bracket), "enter a bracket");
    os_thread_join(task->thread);
    check(pcslot_native_leave(&bracket), "leave a bracket");
    value result = task->result;
    task_free(task);
    return result;
}

void thread_sleep(value milliseconds)
{
    pcslot_bracket bracket;
    check(pcslot_native_enter(&bracket), "enter a bracket");
    os_thread_sleep(milliseconds);
    check(pcslot_native_leave(&bracket), "leave a bracket");
}

/* Gives what is wrong with the request, or NULL. */
static const char *claim(struct task *task, struct task *self)
{
    while (self->resumer) /* it is a fiber's thread that will wait */
        self = self->resumer;
    if (!task || task->busy)
        return "does not exist";
    for (const struct task *waiter = self; waiter; waiter = waiter->joiner)
        if (waiter == task)
            return "would wait for itself";
    if (task->joiner)
        return "is being joined already";
    task->joiner = self;
    return NULL;
}

value thread_join(struct task *self, value id, int line)
{
    struct vm *vm = self->vm;
    lock_take(vm->task_lock);
    struct task *task = task_find(vm, TASK_THREAD, id);
    const char *problem = claim(task, self);
    lock_drop(vm->task_lock);
    if (problem)
        fail_at(vm->program.path, line, "thread %" PRId64 " %s", id, problem);
    return await(task);
}

/* A thread that is passed over has a creator or a joiner that still runs, and is waited for. */
void thread_join_all(struct task *self)
{
    struct vm *vm = self->vm;
    for (;;) {
        lock_take(vm->task_lock);
        struct task *task = vm->tasks;
        while (task && (task->kind != TASK_THREAD || task->busy || task->joiner))
            task = task->next;
        if (task)
            task->joiner = self;
        lock_drop(vm->task_lock);
        if (!task)
            return;
        await(task);
    }
}

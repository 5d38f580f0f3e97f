/* The language's fibers: stacks of their own, which any thread may resume. While a fiber runs, the
 * stack that resumed it is parked, just as the fiber is after it yields. */
#include "vm.h"

#include <inttypes.h>

#define FIBER_STACK_SIZE (1ul << 20)

/* In the middle of a switch, the thread's stack and its transition records do not match, so it must
 * not be stopped. The other side of the switch ends what this side begins. */
static void switch_to(struct task *from, struct task *to)
{
    pcslot_no_stop_begin();
    pcslot_thread_set_transitions(&to->transitions);
    to->safepoint_word = from->safepoint_word; /* it is the thread's, and fibers change threads */
    from->parked = true;
    to->parked = false;
    context_switch(from->context, to->context);
    pcslot_no_stop_end();
}

static void run_fiber(void *data, void *stack, size_t stack_size)
{
    struct task *fiber = data;
    fiber->stack_limit = (uintptr_t)stack + stack_size / 2;
    /* So that the hooks on it, a watermark's or a redirection's, are not taken for a thread's. */
    check(pcslot_stack_add(stack, stack_size, fiber, &fiber->registration), "register a stack");
    pcslot_no_stop_end();
    fiber->result = call_managed(fiber, fiber->function, &fiber->held);
    fiber->finished = true;
    switch_to(fiber, fiber->resumer);
}

value fiber_create(struct task *self, const struct function *function, value object, int line)
{
    struct task *fiber = task_create(self->vm, TASK_FIBER, line);
    fiber->function = function;
    fiber->held = object;
    fiber->context = context_create(run_fiber, fiber, FIBER_STACK_SIZE);
    return task_offer(fiber);
}

void fiber_free(struct task *fiber)
{
    /* This comes first: it frees the hooks on frames that will never return. */
    if (fiber->registration)
        check(pcslot_stack_remove(fiber->registration), "release a stack");
    context_free(fiber->context);
    task_free(fiber);
}

static struct task *claim(struct vm *vm, value id, int line)
{
    lock_take(vm->task_lock);
    struct task *fiber = task_find(vm, TASK_FIBER, id);
    bool available = fiber && !fiber->busy;
    if (available)
        fiber->busy = true;
    lock_drop(vm->task_lock);
    if (!available)
        fail_at(vm->program.path, line, "fiber %" PRId64 " %s", id,
                fiber ? "is running" : "does not exist");
    return fiber;
}

value fiber_resume(struct task *self, value id, int line)
{
    struct task *fiber = claim(self->vm, id, line);
    fiber->resumer = self;
    self->resumed = fiber;
    switch_to(self, fiber);
    self->resumed = NULL;

    /* Only now is the fiber's context complete, so that another thread may have it. */
    value result = fiber->result;
    if (fiber->finished)
        fiber_free(fiber);
    else
        task_offer(fiber);
    return result;
}

void fiber_yield(struct task *self, value result, int line)
{
    if (self->kind != TASK_FIBER)
        fail_at(self->vm->program.path, line, "'yield' outside a fiber");
    self->result = result;
    switch_to(self, self->resumer);
}

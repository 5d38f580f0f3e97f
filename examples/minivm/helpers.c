/* The operations that are written in C. Each runs below call_helper(), so it may collect,
 * deoptimise, and call compiled code. A collection updates its arguments, which are its caller's
 * cells, but no copy of them. */
#include "vm.h"

#include <inttypes.h>
#include <stdio.h>

static value helper_print(struct task *task, const value *arguments, int line)
{
    (void)task, (void)line;
    value number = arguments[0];
    pcslot_bracket bracket; /* a full pipe must not hold up other threads' collections */
    check(pcslot_native_enter(&bracket), "enter a bracket");
    printf("%" PRId64 "\n", number);
    fflush(stdout); /* a trap exits without it */
    check(pcslot_native_leave(&bracket), "leave a bracket");
    return number;
}

static value helper_collect(struct task *task, const value *arguments, int line)
{
    (void)arguments, (void)line;
    collect(task, COLLECT_ALL);
    return 0;
}

static value helper_collect_young(struct task *task, const value *arguments, int line)
{
    (void)arguments, (void)line;
    collect(task, COLLECT_YOUNG);
    return 0;
}

/* sum(f, n) is f(1) + ... + f(n). Any of those calls may move f, and its caller. */
static value helper_sum(struct task *task, const value *arguments, int line)
{
    (void)line;
    /* Saves every callee-saved register here, as optimised C is free to do. So in any build, the
     * caller's objects have to be found in this frame. */
    __builtin_unwind_init();
    const struct function *function = &task->vm->program.functions[arguments[0]];
    uint64_t total = 0;
    for (value done = 0; done < arguments[1]; done++)
        total += (uint64_t)call_managed(task, function, &(value){done + 1});
    return (value)total;
}

static value helper_node(struct task *task, const value *arguments, int line)
{
    (void)line;
    value object;
    while (!(object = heap_allocate(&task->vm->heap, arguments[0], arguments[1])))
        collect(task, COLLECT_YOUNG);
    return object;
}

static struct node *need_node(const struct task *task, value object, int line)
{
    if (!object)
        fail_at(task->vm->program.path, line, "expected an object, found nil");
    return heap_node(&task->vm->heap, object);
}

static value helper_number(struct task *task, const value *arguments, int line)
{
    return need_node(task, arguments[0], line)->number;
}

static value helper_next(struct task *task, const value *arguments, int line)
{
    return need_node(task, arguments[0], line)->next;
}

static value helper_link(struct task *task, const value *arguments, int line)
{
    heap_link(&task->vm->heap, need_node(task, arguments[0], line), arguments[1]);
    return 0;
}

static value helper_spawn(struct task *task, const value *arguments, int line)
{
    return thread_spawn(task, &task->vm->program.functions[arguments[0]], arguments[1], line);
}

static value helper_join(struct task *task, const value *arguments, int line)
{
    return thread_join(task, arguments[0], line);
}

static value helper_sleep(struct task *task, const value *arguments, int line)
{
    if (arguments[0] < 0)
        fail_at(task->vm->program.path, line, "cannot sleep for a negative time");
    thread_sleep(arguments[0]);
    return 0;
}

static value helper_fiber(struct task *task, const value *arguments, int line)
{
    return fiber_create(task, &task->vm->program.functions[arguments[0]], arguments[1], line);
}

static value helper_resume(struct task *task, const value *arguments, int line)
{
    return fiber_resume(task, arguments[0], line);
}

static value helper_yield(struct task *task, const value *arguments, int line)
{
    fiber_yield(task, arguments[0], line);
    return 0;
}

static value divisor(const struct task *task, const value *arguments, int line)
{
    if (arguments[1] == 0)
        fail_at(task->vm->program.path, line, "division by zero");
    /* The one quotient that overflows wraps, like all other arithmetic. */
    return arguments[0] == INT64_MIN && arguments[1] == -1 ? 1 : arguments[1];
}

static value helper_divide(struct task *task, const value *arguments, int line)
{
    return arguments[0] / divisor(task, arguments, line);
}

static value helper_remainder(struct task *task, const value *arguments, int line)
{
    return arguments[0] % divisor(task, arguments, line);
}

static value helper_set_global(struct task *task, const value *arguments, int line)
{
    (void)line;
    struct global *global = &task->vm->program.globals[arguments[0]];
    if (!global->changed && global->current != arguments[1])
        deoptimise(task, (size_t)arguments[0]);
    global->current = arguments[1];
    return arguments[1];
}

static value helper_stack_overflow(struct task *task, const value *arguments, int line)
{
    (void)arguments;
    fail_at(task->vm->program.path, line, "stack overflow");
}

static value helper_poll(struct task *task, const value *arguments, int line)
{
    (void)task, (void)arguments, (void)line;
    pcslot_safepoint(); /* waits here while another thread collects or deoptimises */
    return 0;
}

const struct helper helpers[HELPER_COUNT] = {
    [HELPER_PRINT] = {helper_print, "print", "n", NULL},
    [HELPER_COLLECT] = {helper_collect, "collect", "", NULL},
    [HELPER_COLLECT_YOUNG] = {helper_collect_young, "collect_young", "", NULL},
    [HELPER_SUM] = {helper_sum, "sum", "nn", "n"},
    [HELPER_NODE] = {helper_node, "$node", "no", NULL},
    [HELPER_NUMBER] = {helper_number, "number", "o", NULL},
    [HELPER_NEXT] = {helper_next, "$next", "o", NULL},
    [HELPER_LINK] = {helper_link, "link", "oo", NULL},
    [HELPER_SPAWN] = {helper_spawn, "spawn", "no", "o"},
    [HELPER_JOIN] = {helper_join, "join", "n", NULL},
    [HELPER_SLEEP] = {helper_sleep, "sleep", "n", NULL},
    [HELPER_FIBER] = {helper_fiber, "fiber", "no", "o"},
    [HELPER_RESUME] = {helper_resume, "resume", "n", NULL},
    [HELPER_YIELD] = {helper_yield, "yield", "n", NULL},
    [HELPER_DIVIDE] = {.run = helper_divide},
    [HELPER_REMAINDER] = {.run = helper_remainder},
    [HELPER_SET_GLOBAL] = {.run = helper_set_global},
    [HELPER_STACK_OVERFLOW] = {.run = helper_stack_overflow},
    [HELPER_POLL] = {.run = helper_poll},
};

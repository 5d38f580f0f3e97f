/* The operations that are written in C. Each runs below call_helper(), so it may collect,
 * deoptimise, and call compiled code. */
#include "vm.h"

#include <inttypes.h>
#include <stdio.h>

static value helper_print(struct thread *thread, const value *arguments, int line)
{
    (void)thread, (void)line;
    printf("%" PRId64 "\n", arguments[0]);
    return arguments[0];
}

static value helper_collect(struct thread *thread, const value *arguments, int line)
{
    (void)arguments, (void)line;
    collect(thread);
    return 0;
}

/* sum(f, n) is f(1) + ... + f(n). Any of those calls may move f, and its caller. */
static value helper_sum(struct thread *thread, const value *arguments, int line)
{
    (void)line;
    const struct function *function = &thread->vm->program.functions[arguments[0]];
    uint64_t total = 0;
    for (value done = 0; done < arguments[1]; done++)
        total += (uint64_t)call_managed(thread, function, &(value){done + 1});
    return (value)total;
}

static value divisor(const struct thread *thread, const value *arguments, int line)
{
    if (arguments[1] == 0)
        fail_at(thread->vm->program.path, line, "division by zero");
    /* The one quotient that overflows wraps, like all other arithmetic. */
    return arguments[0] == INT64_MIN && arguments[1] == -1 ? 1 : arguments[1];
}

static value helper_divide(struct thread *thread, const value *arguments, int line)
{
    return arguments[0] / divisor(thread, arguments, line);
}

static value helper_remainder(struct thread *thread, const value *arguments, int line)
{
    return arguments[0] % divisor(thread, arguments, line);
}

static value helper_set_global(struct thread *thread, const value *arguments, int line)
{
    (void)line;
    struct global *global = &thread->vm->program.globals[arguments[0]];
    if (!global->changed && global->current != arguments[1]) {
        global->changed = true;
        deoptimise(thread, (size_t)arguments[0]);
    }
    global->current = arguments[1];
    return arguments[1];
}

static value helper_stack_overflow(struct thread *thread, const value *arguments, int line)
{
    (void)arguments;
    fail_at(thread->vm->program.path, line, "stack overflow");
}

const struct helper helpers[HELPER_COUNT] = {
    [HELPER_PRINT] = {.run = helper_print, .name = "print", .parameter_count = 1},
    [HELPER_COLLECT] = {.run = helper_collect, .name = "collect"},
    [HELPER_SUM] = {.run = helper_sum, .name = "sum", .parameter_count = 2, .calls_back = true},
    [HELPER_DIVIDE] = {.run = helper_divide},
    [HELPER_REMAINDER] = {.run = helper_remainder},
    [HELPER_SET_GLOBAL] = {.run = helper_set_global},
    [HELPER_STACK_OVERFLOW] = {.run = helper_stack_overflow},
};

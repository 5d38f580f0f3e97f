/* Switching stacks with Windows fibers.
 *
 * Where a parked fiber's registers are kept is not documented. So context_switch() saves all that
 * its callers need in its own frame, and walks start from a copy of that function's registers. */
#define _WIN32_WINNT 0x0602 /* Windows 8, for GetCurrentThreadStackLimits() */

#include "../support.h"
#include "../system.h"

#include <stdlib.h>
#include <windows.h>

struct context {
    CONTEXT registers;
    void *fiber;
    context_fn run; /* NULL for a thread's own stack */
    void *data;
};

static void WINAPI start_context(void *argument)
{
    const struct context *context = argument;
    ULONG_PTR low, high;
    GetCurrentThreadStackLimits(&low, &high);
    context->run(context->data, (void *)low, high - low);
}

struct context *context_adopt(void)
{
    struct context *context = allocate(1, sizeof *context);
    context->fiber = ConvertThreadToFiberEx(NULL, FIBER_FLAG_FLOAT_SWITCH);
    if (!context->fiber)
        fail(EXIT_RUNTIME, "cannot make a fiber of a thread: error %lu", GetLastError());
    return context;
}

struct context *context_create(context_fn run, void *data, size_t stack_size)
{
    struct context *context = allocate(1, sizeof *context);
    context->run = run;
    context->data = data;
    context->fiber = CreateFiberEx(0, stack_size, FIBER_FLAG_FLOAT_SWITCH, start_context, context);
    if (!context->fiber)
        fail(EXIT_RUNTIME, "cannot make a fiber: error %lu", GetLastError());
    return context;
}

void context_free(struct context *context)
{
    if (context->run)
        DeleteFiber(context->fiber);
    else
        ConvertFiberToThread();
    free(context);
}

__attribute__((noinline)) void context_switch(struct context *from, struct context *to)
{
    __builtin_unwind_init(); /* saves every callee-saved register here */
    RtlCaptureContext(&from->registers);
    SwitchToFiber(to->fiber);
    __asm__ volatile("" ::: "memory"); /* no tail call: the frame must stay */
}

void *context_registers(struct context *context)
{
    return &context->registers;
}

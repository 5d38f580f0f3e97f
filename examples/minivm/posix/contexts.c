/* Switching stacks with swapcontext, which loads registers from the very place where a walk finds
 * them. */
#include "../support.h"
#include "../system.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

struct context {
    ucontext_t registers;
    context_fn run;
    void *data;
    void *stack; /* NULL for a thread's own */
    size_t stack_size;
};

/* makecontext() passes no pointers. */
static _Thread_local const struct context *arriving;

static void start_context(void)
{
    arriving->run(arriving->data, arriving->stack, arriving->stack_size);
}

struct context *context_adopt(void)
{
    return allocate(1, sizeof(struct context));
}

struct context *context_create(context_fn run, void *data, size_t stack_size)
{
    void *stack = mmap(NULL, stack_size, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
    if (stack == MAP_FAILED || mprotect(stack, getpagesize(), PROT_NONE) != 0)
        fail(EXIT_RUNTIME, "cannot map a stack: %s", strerror(errno));
    struct context *context = allocate(1, sizeof *context);
    *context = (struct context){.run = run, .data = data, .stack = stack, .stack_size = stack_size};
    getcontext(&context->registers);
    context->registers.uc_stack = (stack_t){.ss_sp = stack, .ss_size = stack_size};
    makecontext(&context->registers, start_context, 0);
    return context;
}

void context_free(struct context *context)
{
    if (context->stack)
        munmap(context->stack, context->stack_size);
    free(context);
}

void context_switch(struct context *from, struct context *to)
{
    arriving = to;
    if (swapcontext(&from->registers, &to->registers) != 0)
        fail(EXIT_RUNTIME, "cannot switch stacks: %s", strerror(errno));
}

void *context_registers(struct context *context)
{
    return &context->registers;
}

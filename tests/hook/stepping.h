/* Runs code with the trap flag set, and calls a function before each instruction. */
#ifndef TESTS_HOOK_STEPPING_H
#define TESTS_HOOK_STEPPING_H

#include "check.h"

#include <signal.h>
#include <stdbool.h>
#include <ucontext.h>

#define TRAP_FLAG 0x100
/* The first step is at the instruction after it. */
#define START_STEPPING() __asm__ volatile("int3" ::: "memory")

/* Returns whether to go on stepping. */
static bool (*volatile on_step)(ucontext_t *context);

static inline const unsigned char *pc_of(const ucontext_t *context)
{
    return (const unsigned char *)context->uc_mcontext.gregs[REG_RIP];
}

static inline void on_trap(int number, siginfo_t *info, void *data)
{
    (void)number;
    (void)info;
    ucontext_t *context = data;
    if (on_step && on_step(context))
        context->uc_mcontext.gregs[REG_EFL] |= TRAP_FLAG;
    else
        context->uc_mcontext.gregs[REG_EFL] &= ~TRAP_FLAG;
}

static inline void step_with(bool (*function)(ucontext_t *context))
{
    struct sigaction action = {.sa_sigaction = on_trap, .sa_flags = SA_SIGINFO};
    CHECK(sigaction(SIGTRAP, &action, NULL) == 0);
    on_step = function;
}

#endif

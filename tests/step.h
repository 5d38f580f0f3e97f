/* Single-stepping: a function that a signal handler calls before each instruction. */
#ifndef TESTS_STEP_H
#define TESTS_STEP_H

#include "cpu.h"

#include <signal.h>
#include <sys/syscall.h>

typedef void (*signal_fn)(int signal, siginfo_t *info, void *context);

static inline void on_signal(int signal, signal_fn handler, int flags)
{
    struct sigaction action = {.sa_sigaction = handler, .sa_flags = SA_SIGINFO | flags};
    CHECK(sigaction(signal, &action, NULL) == 0);
}

/* Returns whether to go on stepping. It may change the context. */
typedef bool (*step_fn)(ucontext_t *context);
static volatile step_fn on_step;
static _Thread_local volatile bool stepping;

/* The first step is at the instruction after it. */
#define START_STEPPING()                     \
    do {                                     \
        stepping = true;                     \
        __asm__ volatile(TRAP ::: "memory"); \
    } while (0)
#define STOP_STEPPING() (stepping = false)

UNSEEN const unsigned char *pc_of(ucontext_t *context)
{
    return (const unsigned char *)context_words(context)[CONTEXT_PC];
}

UNSEEN bool take_step(ucontext_t *context)
{
    return stepping && on_step && on_step(context);
}

/* A backtrace in a NOINLINE step_fn has these frames, its own included, before the stepped one. */
#define STEPPER_FRAMES 3

#include FOR_CPU(step)

/* `held` is blocked while the function runs, or is 0. */
static inline void step_holding(step_fn function, int held)
{
    struct sigaction action = {.sa_sigaction = on_trap, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    if (held)
        sigaddset(&action.sa_mask, held);
    prepare_stepping();
    CHECK(sigaction(SIGTRAP, &action, NULL) == 0);
    on_step = function;
}

static inline void step_with(step_fn function)
{
    step_holding(function, 0);
}

/* Waits up to a second for the held signal, and has its handler see the stepped instruction. */
UNSEEN void deliver_held(int held, ucontext_t *context)
{
    const struct timespec patience = {1, 0};
    const uint64_t set = (uint64_t)1 << (held - 1);
    siginfo_t info;
    signal_fn action[4] = {0}; /* the kernel's struct starts with the handler */
    if (system_call(SYS_rt_sigtimedwait, (long)&set, (long)&info, (long)&patience, 8, 0) == held &&
        system_call(SYS_rt_sigaction, held, 0, (long)action, 8, 0) == 0 && action[0])
        action[0](held, &info, context);
}

#endif

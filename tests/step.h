/* Single-stepping: a signal handler that runs after every instruction. */
#ifndef TESTS_STEP_H
#define TESTS_STEP_H

#include "check.h"

#include <signal.h>

typedef void (*signal_fn)(int signal, siginfo_t *info, void *context);

static inline void on_signal(int signal, signal_fn handler, int flags)
{
    struct sigaction action = {.sa_sigaction = handler, .sa_flags = SA_SIGINFO | flags};
    CHECK(sigaction(signal, &action, NULL) == 0);
}

/* Sets or clears the trap flag. */
void set_stepping(long on);
__asm__(".pushsection .text\n"
        ".type set_stepping, @function\n"
        "set_stepping: .cfi_startproc\n"
        "pushfq; .cfi_adjust_cfa_offset 8\n"
        "andq $~0x100, (%rsp); shl $8, %rdi; or %rdi, (%rsp)\n"
        "popfq; .cfi_adjust_cfa_offset -8\n"
        "ret; .cfi_endproc\n"
        ".popsection");

#endif

/* What the tests need to know about the processor. Each has the same names in cpu_NAME.h. */
#ifndef TESTS_CPU_H
#define TESTS_CPU_H

#include "check.h"

#ifndef _WIN32
#include <elf.h>
#include <ucontext.h>
#endif

#define QUOTED(tokens) #tokens
#define EXPANDED(tokens) QUOTED(tokens)

/* #include FOR_CPU(jit) reads jit_x86_64.h or jit_aarch64.h. */
#ifdef __aarch64__
#define FOR_CPU(name) QUOTED(name##_aarch64.h)
#else
#define FOR_CPU(name) QUOTED(name##_x86_64.h)
#endif

/* Functions written in assembly, at file scope. */
#define ASSEMBLY(text) __asm__(".pushsection .text\n.p2align 2\n" text "\n.popsection")

static inline bool emulated(void)
{
    return getenv("PCSLOT_TEST_EMULATOR") != NULL;
}

/* Like natively() in lib.sh. */
static inline bool natively(const char *what_and_why)
{
    if (!emulated())
        return true;
    fprintf(stderr, "left out: %s\n", what_and_why);
    return false;
}

/* A number of rounds, cut down for the emulator. */
static inline long affordable(long rounds)
{
    return emulated() ? rounds / 20 : rounds;
}

/* For functions that a tracer must not see. */
#define UNSEEN static inline __attribute__((always_inline, no_instrument_function))

#include FOR_CPU(cpu)

#endif

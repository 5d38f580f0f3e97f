/* What the tests need to know about the processor. Each has the same names in cpu_NAME.h. */
#ifndef TESTS_CPU_H
#define TESTS_CPU_H

#include "check.h"

#include <elf.h>
#include <ucontext.h>

#define TEXT(tokens) #tokens
#define EXPANDED_TEXT(tokens) TEXT(tokens)

/* #include FOR_CPU(jit) reads jit_x86_64.h or jit_aarch64.h. */
#ifdef __aarch64__
#define FOR_CPU(name) TEXT(name##_aarch64.h)
#else
#define FOR_CPU(name) TEXT(name##_x86_64.h)
#endif

/* Functions written in assembly, at file scope. */
#define ASSEMBLY(text) __asm__(".pushsection .text\n.p2align 2\n" text "\n.popsection")

/* For functions that a tracer must not see. */
#define UNSEEN static inline __attribute__((always_inline, no_instrument_function))

#include FOR_CPU(cpu)

#endif

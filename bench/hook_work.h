/* The tiny recursive function that every hook and tracer is measured on. */
#ifndef BENCH_HOOK_WORK_H
#define BENCH_HOOK_WORK_H

#include "bench.h"

#define UNTRACED __attribute__((no_instrument_function, patchable_function_entry(0)))

#define FIB_ARGUMENT 15
#define FIB_RESULT 610
#define FIB_CALLS 1973

/* Defines the function `name`, which starts with `prologue`, and run_NAME for measure(). The empty
 * assembly keeps both recursive calls real. */
#define DEFINE_FIB(name, attributes, prologue)               \
    static NOINLINE attributes long name(long n)             \
    {                                                        \
        prologue;                                            \
        long result = n < 2 ? n : name(n - 1) + name(n - 2); \
        __asm__ volatile("" : "+r"(result));                 \
        return result;                                       \
    }                                                        \
    static UNTRACED void run_##name(void)                    \
    {                                                        \
        static volatile long argument = FIB_ARGUMENT;        \
        if (name(argument) != FIB_RESULT)                    \
            abort();                                         \
    }

#endif

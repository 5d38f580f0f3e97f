/* Assertions for the test programs that run outside Criterion: under tracers and debuggers, built
 * with other compilers, or linked statically. */
#ifndef TESTS_CHECK_H
#define TESTS_CHECK_H

#include <pcslot.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

#define NOINLINE __attribute__((noinline))
/* After a call, it keeps the call from becoming a jump. */
#define NO_TAIL_CALL() __asm__ volatile("" ::: "memory")
#ifdef _WIN32 /* where the frame address is not next to the return address */
#define OWN_SLOT() pcslot_own_slot()
#else
#define OWN_SLOT() ((uintptr_t *)__builtin_frame_address(0) + 1)
#endif
#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

#define CHECK(condition) ((condition) ? (void)0 : check_failed(__FILE__, __LINE__, #condition, ""))
#define CHECK_STATUS(call, wanted) check_status(__FILE__, __LINE__, #call, call, wanted)
#define CHECK_OK(call) CHECK_STATUS(call, PCSLOT_OK)

__attribute__((noreturn)) static inline void check_failed(const char *file, int line,
                                                          const char *what, const char *detail)
{
    fprintf(stderr, "%s:%d: failed: %s %s\n", file, line, what, detail);
    _Exit(1);
}

static inline void check_status(const char *file, int line, const char *call, int got, int wanted)
{
    if (got != wanted)
        check_failed(file, line, call, pcslot_status_name(got));
}

#endif

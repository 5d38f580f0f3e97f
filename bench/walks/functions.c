/* Hundreds of functions that differ in length, in frame size and in the registers that they save.
 * The build names the table. */
#include "paths.h"

#ifndef TABLE
#define TABLE plain_functions
#endif

/* Most frames are small, and one in eleven has a buffer. */
#define LOCALS(n) (8 + (n)*7 % 13 * 8 + ((n) % 11 ? 0 : (n) % 500))

#define FUNCTION(n, ...)                                      \
    static void f##n(const struct step *rest)                 \
    {                                                         \
        char locals[LOCALS(n)];                               \
        rest->call(rest + 1);                                 \
        __asm__ volatile("jmp 1f; .skip %c1, 0xcc; 1:"        \
                         :                                    \
                         : "r"(locals), "i"(1 + (n)*37 % 251) \
                         : "memory", __VA_ARGS__);            \
    }
#define ADDRESS(n, ...) f##n,

#ifdef FRAME_POINTERS
#define RBP "cc"
#else
#define RBP "rbp"
#endif

#define FIVE(X, n, a, b, c, d, e)     \
    X(n##a, "cc")                     \
    X(n##b, "rbx")                    \
    X(n##c, "rbx", RBP)               \
    X(n##d, "rbx", RBP, "r12", "r13") \
    X(n##e, "rbx", RBP, "r12", "r13", "r14", "r15")
#define TEN(X, n) FIVE(X, n, 0, 1, 2, 3, 4) FIVE(X, n, 5, 6, 7, 8, 9)
#define FIFTY(X, n, a, b, c, d, e) TEN(X, n##a) TEN(X, n##b) TEN(X, n##c) TEN(X, n##d) TEN(X, n##e)
#define HUNDRED(X, n) FIFTY(X, n, 0, 1, 2, 3, 4) FIFTY(X, n, 5, 6, 7, 8, 9)
#define ALL(X) HUNDRED(X, 1) HUNDRED(X, 2) HUNDRED(X, 3) HUNDRED(X, 4)

ALL(FUNCTION)

const step_fn TABLE[FUNCTION_COUNT] = {ALL(ADDRESS)};

/* The stack that walks are measured on. */
#include "bench.h"

#define LEVEL(name, bytes, ...)                                       \
    static NOINLINE void name(int depth, void (*top)(void))           \
    {                                                                 \
        char locals[bytes];                                           \
        at_depth(depth - 1, top);                                     \
        __asm__ volatile("" : : "r"(locals) : "memory", __VA_ARGS__); \
    }

LEVEL(small, 8, "cc")
LEVEL(saves_one, 24, "rbx")
LEVEL(saves_three, 72, "rbx", "rbp", "r12")
LEVEL(saves_all, 40, "rbx", "rbp", "r12", "r13", "r14", "r15")
LEVEL(large, 400, "rbx", "r12")

void at_depth(int depth, void (*top)(void))
{
    static void (*const levels[])(int, void (*)(void)) = {small, saves_one, saves_three, saves_all,
                                                          large};
    if (depth > 0)
        levels[depth % 5](depth, top);
    else
        top();
}

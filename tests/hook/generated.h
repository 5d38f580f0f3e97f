/* A generated function that calls its argument. Each of its possible places holds a copy that says
 * where it is, so a test sees which one a frame went back to. */
#ifndef TESTS_HOOK_GENERATED_H
#define TESTS_HOOK_GENERATED_H

#include "check.h"

#include <string.h>
#include <sys/mman.h>

enum {
    PLACES = 4,
    PLACE_SIZE = 64,
    AFTER_CALL = 6, /* offsets in the code */
    OTHER_EXIT = 13,
    BY_OTHER_EXIT = 100 /* added to the result */
};

static unsigned char *places;

static inline uintptr_t place(int number)
{
    return (uintptr_t)places + (size_t)number * PLACE_SIZE;
}

static inline int run_at(int number, void (*callee)(void))
{
    return ((int (*)(void (*)(void)))place(number))(callee);
}

static inline void generate(void)
{
    static const unsigned char code[] = {
        0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7,       /* push %rbp; mov %rsp, %rbp; call *%rdi */
        0xb8, 0,    0,    0,    0,    0x5d, 0xc3, /* mov $n, %eax; pop %rbp; ret */
        0xb8, 0,    0,    0,    0,    0x5d, 0xc3,
    };
    places = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(places != MAP_FAILED);
    for (int i = 0; i < PLACES; i++) {
        unsigned char *copy = memcpy((void *)place(i), code, sizeof code);
        copy[AFTER_CALL + 1] = (unsigned char)i;
        copy[OTHER_EXIT + 1] = (unsigned char)(i + BY_OTHER_EXIT);
    }
    CHECK(mprotect(places, 4096, PROT_READ | PROT_EXEC) == 0);
}

static inline pcslot_code add_code(int number)
{
    pcslot_code_info info = {.size = sizeof info, .start = place(number), .length = PLACE_SIZE};
    pcslot_code code;
    CHECK_OK(pcslot_code_add(&info, &code));
    return code;
}

static inline const pcslot_frame *first_generated(pcslot_iter *iter)
{
    const pcslot_frame *frame;
    do
        CHECK_OK(pcslot_iter_next(iter, &frame));
    while (!frame->code);
    return frame;
}

#endif

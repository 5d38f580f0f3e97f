/* A generated function that calls its argument. Each of its possible places holds a copy that says
 * where it is, so a test sees which one a frame went back to. */
#ifndef TESTS_HOOK_GENERATED_H
#define TESTS_HOOK_GENERATED_H

#include "code.h"

#include <sys/mman.h>

enum {
    PLACES = 4,
    PLACE_SIZE = 64,
    BY_OTHER_EXIT = 100 /* added to the result */
};

/* Offsets in the code. */
#define AFTER_CALL (numbered_body.return_offset)
#define OTHER_EXIT NUMBERED_OTHER_EXIT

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
    places = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(places != MAP_FAILED);
    for (int i = 0; i < PLACES; i++) {
        unsigned char *copy = memcpy((void *)place(i), numbered_body.bytes, numbered_body.size);
        set_number(copy + AFTER_CALL, i);
        set_number(copy + OTHER_EXIT, i + BY_OTHER_EXIT);
    }
    flush_code(places, 4096);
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

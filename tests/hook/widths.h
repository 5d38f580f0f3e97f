/* Makes the static library use each vector width that this processor has. */
#ifndef TESTS_HOOK_WIDTHS_H
#define TESTS_HOOK_WIDTHS_H

#include "check.h"
#include "state_x86_64.h"

extern int pcs_vector_width;

static inline void at_each_width(void (*test)(int width))
{
    int widest = widest_vectors();
    CHECK(pcs_vector_width == widest);
    for (int width = PCS_SSE; width <= widest; width++) {
        pcs_vector_width = width;
        test(width);
    }
    fprintf(stderr, "tested %d of 4 vector widths\n", widest + 1);
}

#endif

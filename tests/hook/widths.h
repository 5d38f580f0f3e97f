/* Makes the static library use each vector width that this processor has. */
#ifndef TESTS_HOOK_WIDTHS_H
#define TESTS_HOOK_WIDTHS_H

#include "../../lib/arch/x86_64/vectors.h"
#include "check.h"

extern int pcs_vector_width;

static inline void at_each_width(void (*test)(int width))
{
    int widest = __builtin_cpu_supports("avx512bw")  ? PCS_AVX512BW
                 : __builtin_cpu_supports("avx512f") ? PCS_AVX512
                 : __builtin_cpu_supports("avx")     ? PCS_AVX
                                                     : PCS_SSE;
    CHECK(pcs_vector_width == widest);
    for (int width = PCS_SSE; width <= widest; width++) {
        pcs_vector_width = width;
        test(width);
    }
    fprintf(stderr, "tested %d of 4 vector widths\n", widest + 1);
}

#endif

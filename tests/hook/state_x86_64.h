/* The registers, as the assembly of the tests for hooks and for entry stubs stores them. */
#ifndef TESTS_HOOK_STATE_X86_64_H
#define TESTS_HOOK_STATE_X86_64_H

#include "../../lib/arch/x86_64/vectors.h"

#include <stdint.h>

struct state {
    uint64_t general[16];
    uint64_t flags, unused[7];
    uint64_t masks[8];
    unsigned char vectors[32][64];
};

#define ARITHMETIC_FLAGS 0x8d5u

static inline int widest_vectors(void)
{
    return __builtin_cpu_supports("avx512bw")  ? PCS_AVX512BW
           : __builtin_cpu_supports("avx512f") ? PCS_AVX512
           : __builtin_cpu_supports("avx")     ? PCS_AVX
                                               : PCS_SSE;
}

#endif

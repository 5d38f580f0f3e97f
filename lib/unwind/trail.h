/* The trail: the rule that the last backtrace used at each sp, as a guess for the next one.
 *
 * Most of a stack is the same from one walk to the next. A guess can be fetched before the pc is
 * known, and checked against it afterwards, so that a step need not wait for the cache. An entry is
 * a single word that holds its own pc, so it is right wherever it is found, and threads can share
 * the table. Only rules of permanent modules go in. */
#ifndef PCS_TRAIL_H
#define PCS_TRAIL_H

#include "unwind/cache.h"

#pragma GCC visibility push(hidden)

#define PCS_TRAIL_ENTRIES 16384u

/* From the low end: the frame's size in words, how far below the caller's sp fp is saved, whether
 * the size counts from fp, and the pc. */
#define PCS_TRAIL_SIZE_BITS 11
#define PCS_TRAIL_SAVED_BITS 4
#define PCS_TRAIL_FROM_FP ((uint64_t)1 << (PCS_TRAIL_SIZE_BITS + PCS_TRAIL_SAVED_BITS))
#define PCS_TRAIL_PC_SHIFT 16

extern _Atomic uint64_t pcs_trail[PCS_TRAIL_ENTRIES];

/* Threads' stacks are often a multiple of the table's span apart. This keeps them off
 * each other. */
PCS_INLINE uintptr_t pcs_trail_offset(void)
{
    return (pcs_arch_thread_pointer() * 0x9e3779b97f4a7c15u >> 40) * 16;
}

PCS_INLINE _Atomic uint64_t *pcs_trail_at(uintptr_t sp, uintptr_t offset)
{
    return &pcs_trail[(sp + offset) / 16 % PCS_TRAIL_ENTRIES];
}

PCS_INLINE uintptr_t pcs_trail_size(uint64_t entry)
{
    return entry % (1u << PCS_TRAIL_SIZE_BITS) * PCS_WORD;
}

PCS_INLINE intptr_t pcs_trail_saved_fp(uint64_t entry)
{
    return -(intptr_t)((entry >> PCS_TRAIL_SIZE_BITS) % (1u << PCS_TRAIL_SAVED_BITS));
}

/* For a rule of the kind PCS_SHAPE_SP or PCS_SHAPE_FP. Does nothing if it does not fit. */
PCS_INLINE void pcs_trail_put(_Atomic uint64_t *place, uintptr_t pc, struct pcs_rule rule)
{
    uint64_t words = rule.size / PCS_WORD;
    uint64_t below = (uint64_t)-pcs_shape_saved(rule.shape, 0);
    if (!(words >> PCS_TRAIL_SIZE_BITS) && !(below >> PCS_TRAIL_SAVED_BITS))
        PCS_SET_RELAXED(place,
                        pc << PCS_TRAIL_PC_SHIFT | below << PCS_TRAIL_SIZE_BITS | words |
                            (pcs_shape_kind(rule.shape) == PCS_SHAPE_FP ? PCS_TRAIL_FROM_FP : 0));
}

#pragma GCC visibility pop

#endif

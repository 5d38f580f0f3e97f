/* The trail: the shapes that earlier walks met, as guesses for this one.
 *
 * Most of a stack is the same from one walk to the next. A guess can be fetched before the pc is
 * known, and checked against it afterwards, so that a step need not wait for the cache. The guesses
 * for eight frames in a row fill a cache line, which is found by the sp of the first.
 *
 * An entry is a single word that holds its own key, so it is right wherever it is found, and
 * threads can share the table. Only shapes of the kinds PCS_SHAPE_SP and PCS_SHAPE_FP go in. */
#ifndef PCS_TRAIL_H
#define PCS_TRAIL_H

#include "unwind/cache.h"

#pragma GCC visibility push(hidden)

#define PCS_TRAIL_LINES 2048u
#define PCS_TRAIL_RUN 8u

/* An entry is the key's low 48 bits, this bit for a module that can be unloaded, and a number. */
#define PCS_TRAIL_UNLOADABLE PCS_SHAPES
#define PCS_TRAIL_KEY_SHIFT 16

typedef _Atomic uint64_t pcs_guess;

extern pcs_guess pcs_trail[PCS_TRAIL_LINES * PCS_TRAIL_RUN];

/* The guess for the frame at `sp`. `next` follows that of the frame before, or is NULL. */
PCS_INLINE pcs_guess *pcs_trail_follow(pcs_guess *next, uintptr_t sp)
{
    if (PCS_LIKELY((uintptr_t)next % (PCS_TRAIL_RUN * sizeof *next)))
        return next;
    /* Threads' stacks are often a multiple of the table's span apart. This keeps them apart. */
    uintptr_t shift = (sp >> 20) * 0x9e3779b97f4a7c15u >> 40;
    return &pcs_trail[(sp / 32 + shift) % PCS_TRAIL_LINES * PCS_TRAIL_RUN];
}

/* Whether the guess is for this pc, in a permanent module. */
PCS_INLINE bool pcs_trail_hits(uint64_t entry, uintptr_t pc)
{
    return entry >> PCS_TRAIL_KEY_SHIFT == pc && (int16_t)entry > 0;
}

/* The shape at a return address, by the guess or else by the cache, which then corrects the guess.
 * It has the kind PCS_SHAPE_NONE if neither knows. */
PCS_INLINE struct pcs_hit pcs_trail_find(const struct pcs_view *view, pcs_guess *guess,
                                         uintptr_t pc)
{
    uint64_t entry = PCS_ACQUIRE(guess);
    if (PCS_LIKELY(pcs_trail_hits(entry, pc)))
        return pcs_hit_of(&pcs_shapes[(uint16_t)entry]);
    if (PCS_UNLIKELY(pc >= PCS_ADDRESS_LIMIT))
        return pcs_hit_of(pcs_shapes);
    uint64_t key = pcs_view_key(view->windows, pc);
    uint64_t head = key << PCS_TRAIL_KEY_SHIFT | (key >> PCS_ADDRESS_BITS) * PCS_TRAIL_UNLOADABLE;
    if ((entry ^ head) < PCS_SHAPES)
        return pcs_hit_of(&pcs_shapes[entry ^ head]);
    struct pcs_hit hit = pcs_cache_at(view, key);
    if (hit.shape->kind == PCS_SHAPE_SP || hit.shape->kind == PCS_SHAPE_FP)
        PCS_RELEASE(guess, head | (uint64_t)(hit.shape - pcs_shapes));
    return hit;
}

#pragma GCC visibility pop

#endif

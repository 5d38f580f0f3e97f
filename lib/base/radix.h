/* A sparse array of pointers with keys of a little over 32 bits. It needs no lock, and its inner
 * nodes are never freed. Unwind expressions in the trampoline depend on this layout. */
#ifndef PCS_RADIX_H
#define PCS_RADIX_H

#include "internal.h"

#pragma GCC visibility push(hidden)

#define PCS_RADIX_BITS 16
#define PCS_RADIX_FANOUT ((size_t)1 << PCS_RADIX_BITS)
#define PCS_RADIX_ROOTS (PCS_RADIX_FANOUT + 4096)

typedef void *_Atomic pcs_radix_cell;

struct pcs_radix {
    pcs_radix_cell *_Atomic nodes[PCS_RADIX_ROOTS];
};

/* NULL if no key near this one was ever made. */
PCS_INLINE pcs_radix_cell *pcs_radix_cell_at(struct pcs_radix *radix, uint64_t key)
{
    pcs_radix_cell *node = PCS_ACQUIRE(&radix->nodes[key >> PCS_RADIX_BITS]);
    return node ? &node[key % PCS_RADIX_FANOUT] : NULL;
}

PCS_INLINE void *pcs_radix_get(struct pcs_radix *radix, uint64_t key)
{
    pcs_radix_cell *node = atomic_load(&radix->nodes[key >> PCS_RADIX_BITS]);
    return PCS_LIKELY(node) ? atomic_load(&node[key % PCS_RADIX_FANOUT]) : NULL;
}

/* NULL if memory has run out. */
pcs_radix_cell *pcs_radix_make(struct pcs_radix *radix, uint64_t key);

#pragma GCC visibility pop

#endif

/* One leaf of the stash table, as its allocator sees it. */
#ifndef PCS_LEAF_H
#define PCS_LEAF_H

#include "os/os.h"
#include "stack/stash.h"

/* The first record's place in each run of record pages. */
struct pcs_pages {
    _Alignas(64) struct pcs_pages *older;
    size_t size;
    _Atomic size_t used; /* in records, this header included */
    /* In the first run only. Small stacks can share a leaf, so these two are atomic. */
    struct pcs_pages *_Atomic newest;
    _Atomic uint64_t free; /* a record's address, and a count of changes against ABA */
};

struct pcs_leaf {
    struct pcs_cells cells;
    struct pcs_pages first;
    struct pcs_record records[PCS_PAGE / sizeof(struct pcs_record) - 1];
};

/* A record's address has 42 bits that vary, which leaves 22 for the count. */
#define PCS_FREE_COUNT_BITS 22

PCS_INLINE struct pcs_leaf *pcs_leaf_of(const uintptr_t *slot)
{
    return pcs_radix_get(&pcs_stash, (uintptr_t)slot >> PCS_LEAF_BITS);
}

PCS_INLINE struct pcs_record *pcs_free_first(uint64_t head)
{
    return (struct pcs_record *)((head >> PCS_FREE_COUNT_BITS) * sizeof(struct pcs_record));
}

PCS_INLINE uint64_t pcs_free_head(uint64_t old_head, uintptr_t first)
{
    return first / sizeof(struct pcs_record) << PCS_FREE_COUNT_BITS |
           (old_head + 1) % ((uint64_t)1 << PCS_FREE_COUNT_BITS);
}

#endif

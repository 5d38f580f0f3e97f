/* A bag of equal items that only grows, in blocks that need no malloc and never move. Several
 * threads may add at once. Reading and freeing come after they have finished. */
#ifndef PCS_LIST_H
#define PCS_LIST_H

#include "base/pool.h"

#define PCS_LIST_BLOCK_BYTES 16000u

struct pcs_list_block {
    struct pcs_list_block *older;
    _Atomic size_t used; /* bytes asked for, which in a full block is more than there are */
    _Alignas(16) char items[PCS_LIST_BLOCK_BYTES];
};

struct pcs_list {
    struct pcs_list_block *_Atomic newest;
};

/* Room for one more item, not cleared, or NULL. */
PCS_INLINE void *pcs_list_add(struct pcs_list *list, size_t size)
{
    struct pcs_list_block *block = PCS_ACQUIRE(&list->newest);
    size_t at = block ? atomic_fetch_add(&block->used, size) : PCS_LIST_BLOCK_BYTES;
    if (PCS_LIKELY(at + size <= PCS_LIST_BLOCK_BYTES))
        return block->items + at;
    struct pcs_list_block *more = pcs_alloc_dirty(sizeof *more);
    if (!more)
        return NULL;
    PCS_SET_RELAXED(&more->used, size);
    do
        more->older = block;
    while (!atomic_compare_exchange_weak(&list->newest, &block, more));
    return more->items;
}

PCS_INLINE void pcs_list_free(struct pcs_list *list)
{
    struct pcs_list_block *block = PCS_RELAXED(&list->newest);
    for (struct pcs_list_block *older; block; block = older) {
        older = block->older;
        pcs_free(block);
    }
    PCS_SET_RELAXED(&list->newest, NULL);
}

PCS_INLINE void *pcs_list_block_end(struct pcs_list_block *block, size_t size)
{
    size_t used = PCS_RELAXED(&block->used);
    return block->items +
           (used <= PCS_LIST_BLOCK_BYTES ? used : PCS_LIST_BLOCK_BYTES / size * size);
}

/* Two loops, so `break` leaves only the inner one. */
#define PCS_EACH_ITEM(type, item, list)                                                     \
    for (struct pcs_list_block *item##_block = PCS_RELAXED(&(list)->newest); item##_block;  \
         item##_block = item##_block->older)                                                \
        for (__typeof__(type) *(item) = (void *)item##_block->items,                        \
                              *item##_end = pcs_list_block_end(item##_block, sizeof(type)); \
             (item) < item##_end; (item)++)

#endif

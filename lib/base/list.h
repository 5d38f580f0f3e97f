/* A list of equal items that only grows, in blocks that need no malloc and never move. */
#ifndef PCS_LIST_H
#define PCS_LIST_H

#include "base/pool.h"

#define PCS_LIST_BLOCK_BYTES 16000

struct pcs_list_block {
    struct pcs_list_block *next;
    size_t used; /* bytes */
    _Alignas(16) char items[PCS_LIST_BLOCK_BYTES];
};

struct pcs_list {
    struct pcs_list_block *first;
    struct pcs_list_block *last;
};

/* Room for one more item, not cleared, or NULL. */
PCS_INLINE void *pcs_list_add(struct pcs_list *list, size_t size)
{
    struct pcs_list_block *block = list->last;
    if (PCS_UNLIKELY(!block || block->used + size > sizeof block->items)) {
        block = pcs_alloc_dirty(sizeof *block);
        if (!block)
            return NULL;
        block->next = NULL;
        block->used = 0;
        *(list->last ? &list->last->next : &list->first) = block;
        list->last = block;
    }
    block->used += size;
    return block->items + block->used - size;
}

PCS_INLINE void pcs_list_free(struct pcs_list *list)
{
    for (struct pcs_list_block *next; list->first; list->first = next) {
        next = list->first->next;
        pcs_free(list->first);
    }
    list->last = NULL;
}

/* Two loops, so `break` leaves only the inner one. */
#define PCS_EACH_ITEM(type, item, list)                                     \
    for (struct pcs_list_block *item##_block = (list)->first; item##_block; \
         item##_block = item##_block->next)                                 \
        for (__typeof__(type) *(item) = (void *)item##_block->items;        \
             (char *)(item) < item##_block->items + item##_block->used; (item)++)

#endif

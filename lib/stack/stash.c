/* Makes and releases the leaves and the records of the stash table. */
#include "stack/leaf.h"

#define MORE_PAGES (4 * (size_t)PCS_PAGE)

_Static_assert(sizeof(struct pcs_record) == 64 && sizeof(struct pcs_pages) == 64,
               "the flags live in a record's alignment");

__attribute__((used)) struct pcs_radix pcs_stash;

static void start_pages(struct pcs_pages *pages, size_t size)
{
    pages->size = size;
    PCS_SET_RELAXED(&pages->used, 1);
}

pcs_cell *pcs_stash_make_cell(const uintptr_t *slot)
{
    pcs_cell *cell = pcs_stash_cell(slot);
    if (cell || (uintptr_t)slot >= PCS_ADDRESS_LIMIT)
        return cell;
    pcs_radix_cell *place = pcs_radix_make(&pcs_stash, (uintptr_t)slot >> PCS_LEAF_BITS);
    struct pcs_leaf *leaf = place ? pcs_os_map(sizeof *leaf) : NULL;
    if (!leaf)
        return NULL;
    start_pages(&leaf->first, PCS_PAGE);
    PCS_SET_RELAXED(&leaf->first.newest, &leaf->first);
    void *none = NULL;
    if (atomic_compare_exchange_strong(place, &none, leaf))
        pcs_pages_notify(PCSLOT_RECORD_PAGES_ADDED, leaf, sizeof *leaf);
    else
        pcs_os_unmap(leaf, sizeof *leaf);
    return pcs_stash_cell(slot);
}

static struct pcs_record *take_fresh(struct pcs_leaf *leaf)
{
    for (;;) {
        struct pcs_pages *pages = PCS_ACQUIRE(&leaf->first.newest);
        size_t index = atomic_fetch_add(&pages->used, 1);
        if (index < pages->size / sizeof(struct pcs_record))
            return (struct pcs_record *)((uintptr_t)pages + index * sizeof(struct pcs_record));
        struct pcs_pages *more = pcs_os_map(MORE_PAGES);
        if (!more)
            return NULL;
        start_pages(more, MORE_PAGES);
        more->older = pages;
        if (atomic_compare_exchange_strong(&leaf->first.newest, &pages, more))
            pcs_pages_notify(PCSLOT_RECORD_PAGES_ADDED, more, MORE_PAGES);
        else
            pcs_os_unmap(more, MORE_PAGES);
    }
}

struct pcs_record *pcs_record_take(const uintptr_t *slot)
{
    struct pcs_leaf *leaf = pcs_leaf_of(slot);
    pcs_os_arm_thread_exit();
    uint64_t head = PCS_ACQUIRE(&leaf->first.free);
    for (struct pcs_record *record; (record = pcs_free_first(head));) {
        uintptr_t next = __atomic_load_n(&record->link, __ATOMIC_RELAXED);
        if (atomic_compare_exchange_weak(&leaf->first.free, &head, pcs_free_head(head, next)))
            return record;
    }
    return take_fresh(leaf);
}

/* The start of the next leaf that may exist. A range can be terabytes of nothing. */
static uintptr_t next_leaf(uintptr_t address)
{
    bool near_others = pcs_radix_cell_at(&pcs_stash, address >> PCS_LEAF_BITS) != NULL;
    return (address | ((near_others ? PCS_LEAF_SPAN : PCS_LEAF_SPAN * PCS_RADIX_FANOUT) - 1)) + 1;
}

uintptr_t *pcs_stash_next(uintptr_t from, uintptr_t high)
{
    if (high > PCS_ADDRESS_LIMIT)
        high = PCS_ADDRESS_LIMIT;
    for (uintptr_t at = (from + PCS_WORD - 1) & -PCS_WORD; at < high;) {
        pcs_cell *cell = pcs_stash_cell((uintptr_t *)at);
        if (cell && *cell)
            return (uintptr_t *)at;
        at = cell ? at + PCS_WORD : next_leaf(at);
    }
    return NULL;
}

static void free_pages(void *start, size_t size)
{
    pcs_pages_notify(PCSLOT_RECORD_PAGES_REMOVED, start, size);
    pcs_os_unmap(start, size);
}

static void free_leaf(uintptr_t address)
{
    pcs_radix_cell *place = pcs_radix_cell_at(&pcs_stash, address >> PCS_LEAF_BITS);
    struct pcs_leaf *leaf = place && PCS_RELAXED(place) ? atomic_exchange(place, NULL) : NULL;
    if (!leaf)
        return;
    for (struct pcs_pages *pages = leaf->first.newest, *older; pages->older; pages = older) {
        older = pages->older;
        free_pages(pages, pages->size);
    }
    free_pages(leaf, sizeof *leaf);
}

void pcs_stash_release(uintptr_t low, uintptr_t high)
{
    uintptr_t first = (low + PCS_LEAF_SPAN - 1) & -PCS_LEAF_SPAN;
    for (uintptr_t at = first; at + PCS_LEAF_SPAN <= high; at = next_leaf(at))
        free_leaf(at);
    /* The leaves at the two ends may be in use by neighbours. They stay, for the next stack. */
    for (uintptr_t *slot; (slot = pcs_stash_next(low, high)); low = (uintptr_t)(slot + 1)) {
        pcs_cell *cell = pcs_stash_cell(slot);
        struct pcs_record *spare = *cell;
        *cell = NULL;
        PCS_SIGNAL_FENCE();
        pcs_record_give(slot, spare);
    }
}

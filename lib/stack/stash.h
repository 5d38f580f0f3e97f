/* The stash table: from the address of a slot to the records of our hooks on it.
 *
 * It is keyed by address alone, so a record belongs to its stack and not to a thread, and any
 * thread or any DWARF unwinder finds it in constant time. Each 64 KiB of stack has a leaf, with a
 * cell for each word and the pages that its records come from. A cell keeps its last record after
 * the hook has fired, so hooking the same slot again allocates nothing and needs no atomic
 * operation.
 *
 * Assumes that one thread at a time changes a given slot: the one running on that stack, or one
 * that has stopped it. The trampoline's unwind expression depends on the layout. */
#ifndef PCS_STASH_H
#define PCS_STASH_H

#include "base/radix.h"

#pragma GCC visibility push(hidden)

#define PCS_LEAF_BITS 16
#define PCS_LEAF_SPAN ((uintptr_t)1 << PCS_LEAF_BITS)

/* The low bits of pcs_record.link. The lowest three are the hook's public flags. */
#define PCS_RECORD_PUBLIC 0x07u
#define PCS_RECORD_LIVE 0x08u
#define PCS_RECORD_REDIRECT 0x10u   /* not a hook but a redirection; always the oldest record */
#define PCS_RECORD_REDIRECTED 0x20u /* this record or an older one is a redirection */
#define PCS_RECORD_PAIRED ((uintptr_t)1 << 63) /* see arch/shortcut.h */
#define PCS_RECORD_FLAGS (0x3fu | PCS_RECORD_PAIRED)

struct pcs_record {
    _Alignas(64) uintptr_t pc; /* the stash. Only the newest record's is kept current */
    uintptr_t link;            /* the next older record on this slot, and flags */
    pcslot_return_fn on_return;
    void *data;         /* a redirection: where to store the pc */
    uintptr_t function; /* a redirection: the target */
    uint64_t cycles;
    uintptr_t words[PCSLOT_HOOK_WORDS];
};

typedef struct pcs_record *pcs_cell;

/* Odd and even words have separate planes. Slots that follow the ABI are all in one of them, and
 * the other's pages are never touched. */
struct pcs_cells {
    pcs_cell planes[2][PCS_LEAF_SPAN / 16];
};

extern struct pcs_radix pcs_stash;

PCS_INLINE struct pcs_record *pcs_record_older(const struct pcs_record *record)
{
    return (struct pcs_record *)(record->link & ~(uintptr_t)PCS_RECORD_FLAGS);
}

/* NULL if nothing near this slot was ever hooked. */
PCS_INLINE pcs_cell *pcs_stash_cell(const uintptr_t *slot)
{
    uintptr_t address = (uintptr_t)slot;
    struct pcs_cells *cells =
        address < PCS_ADDRESS_LIMIT ? pcs_radix_get(&pcs_stash, address >> PCS_LEAF_BITS) : NULL;
    return cells ? &cells->planes[address / 8 % 2][address % PCS_LEAF_SPAN / 16] : NULL;
}

/* The newest live record. The frame may be gone: only the slot's chain can tell. */
PCS_INLINE struct pcs_record *pcs_stash_live(const uintptr_t *slot)
{
    pcs_cell *cell = pcs_stash_cell(slot);
    return cell && *cell && (*cell)->link & PCS_RECORD_LIVE ? *cell : NULL;
}

/* These two give NULL if memory has run out. A record is for slots of the same leaf only. */
pcs_cell *pcs_stash_make_cell(const uintptr_t *slot);
struct pcs_record *pcs_record_take(const uintptr_t *slot);
/* Touches general registers only. */
void pcs_record_give(const uintptr_t *slot, struct pcs_record *record);

/* The first slot in [from, high) that has a record, live or spare, or NULL. */
uintptr_t *pcs_stash_next(uintptr_t from, uintptr_t high);
/* Frees the records of a stack that has no live ones, and the leaves that lie wholly inside it. */
void pcs_stash_release(uintptr_t low, uintptr_t high);

void pcs_pages_notify(pcslot_page_event event, void *start, size_t size);

#pragma GCC visibility pop

#endif

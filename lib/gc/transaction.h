/* The inside of a relocation.
 *
 * It collects the objects that move, which it claims, and every word that would have to change if
 * its object moved. Preparing works out each word's new value from the old layout. The commit
 * writes a word only if it still holds the old value, so a word noted twice changes once. Each
 * slot's chain is followed again at that point, because tracers hook and restore slots while the
 * collector runs. */
#ifndef PCS_TRANSACTION_H
#define PCS_TRANSACTION_H

#include "base/list.h"
#include "code/code.h"
#include "walk/walk.h"

#pragma GCC visibility push(hidden)

/* What a pcs_session needs to ask about a stack again. */
struct pcs_asker {
    pcslot_thread thread;
    uint32_t built_in_mark;
    bool running;
};

struct pcs_edit {
    struct pcs_site site;
    uintptr_t from;
    /* With a code object, its start when the word was noted, until prepare makes it the
     * new value. */
    uintptr_t to;
    pcslot_code code;
    struct pcs_asker asker;
    bool is_pc;
    int16_t obstacle; /* a status, which matters only if the word has to change */
};

#define PCS_SETTLED_SLOTS 40

/* Plain slots of one stack whose objects were claimed already, so that their new values are known.
 */
struct pcs_settled {
    struct pcs_asker asker;
    size_t count;
    struct pcs_settled_slot {
        uintptr_t *slot;
        uintptr_t from;
        uintptr_t to;
    } slots[PCS_SETTLED_SLOTS];
};

enum pcs_reloc_state {
    PCS_RELOC_FREE,
    PCS_RELOC_OPEN,
    PCS_RELOC_PREPARED
};

struct pcslot_reloc {
    struct pcs_pooled pooled;
    pcs_ref claimant; /* its own ref */
    enum pcs_reloc_state state;
    _Atomic pcslot_status error;
    _Atomic uintptr_t error_address;
    struct pcs_list edits;
    struct pcs_list settled;
    struct pcs_list moves;
};

PCS_INLINE pcslot_status pcs_reloc_check_open(const pcslot_reloc *reloc)
{
    if (!reloc)
        return PCSLOT_ERR_INVALID;
    return reloc->state == PCS_RELOC_OPEN ? reloc->error : PCSLOT_ERR_STATE;
}

/* The object, if this transaction moves it. The handle was valid once. */
PCS_INLINE struct pcs_code *pcs_reloc_claimed(const pcslot_reloc *reloc, pcslot_code code)
{
    struct pcs_code *object = pcs_ref_object((pcs_ref)code);
    uint64_t wanted = code >> 32 << 32 | reloc->claimant;
    return PCS_RELAXED(&object->range.state) == wanted ? object : NULL;
}

/* Keeps the first error, with the address that it is about, and gives it. */
pcslot_status pcs_reloc_note(pcslot_reloc *reloc, pcslot_status status, uintptr_t address);
pcslot_status pcs_reloc_declare_move(pcslot_reloc *reloc, pcslot_code code, uintptr_t start);

#pragma GCC visibility pop

#endif

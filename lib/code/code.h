/* The registry of code objects, for the rest of the library. */
#ifndef PCS_CODE_H
#define PCS_CODE_H

#include "base/ranges.h"
#include "code/layout.h"

#pragma GCC visibility push(hidden)

struct pcs_publication;

/* Lookups read the atomic members without a lock, and then check that the handle still holds. */
struct pcs_code {
    struct pcs_range range;
    char *_Atomic name;
    void *_Atomic data;
    const pcslot_layout *_Atomic layout;
    struct pcs_publication *_Atomic publication;
    uintptr_t destination; /* the claimant's */
    char short_name[24];
};

extern struct pcs_range_set pcs_codes;

/* Goes up when generated code may have appeared at addresses that had native unwind rules. */
extern _Atomic uint64_t pcs_code_epoch;

/* Looks in the registry, then in the code maps. Sets every member but the size. */
bool pcs_code_lookup(uintptr_t address, pcslot_code_info *info);
bool pcs_code_maps_lookup(uintptr_t address, pcslot_code_info *info);

/* Moves a claimed object to the place reserved for it, and ends the claim. */
void pcs_code_commit(struct pcs_code *code);

/* Locks. */
void pcs_code_unpublish(struct pcs_code *code);

/* Writes an .eh_frame section with absolute addresses for the object, if `out` is not NULL, and
 * returns its size. */
size_t pcs_code_write_eh_frame(const pcslot_code_info *code, uint8_t *out);

#pragma GCC visibility pop

#endif

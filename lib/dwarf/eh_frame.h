/* The records of an .eh_frame section. Nothing here locks or allocates. */
#ifndef PCS_EH_FRAME_H
#define PCS_EH_FRAME_H

#include "dwarf/reader.h"
#include "os/os.h"

#pragma GCC visibility push(hidden)

/* A function's entry, merged with the common entry (CIE) that it refers to. */
struct pcs_fde {
    uintptr_t start;
    uintptr_t length;
    struct pcs_reader initial; /* the CIE's instructions */
    struct pcs_reader instructions;
    uint64_t code_factor;
    int64_t data_factor;
    uint64_t return_column;
    uintptr_t personality;
    uintptr_t lsda;
    bool personality_indirect;
    bool lsda_indirect;
    bool signal_frame;
    bool b_key; /* return addresses are signed with the B key, if at all */
};

/* Reads the next FDE. `section` bounds the CIEs that it may refer to. Gives PCSLOT_END after the
 * last one. */
pcslot_status pcs_fde_next(const struct pcs_reader *section, struct pcs_reader *cursor,
                           struct pcs_fde *fde);
/* The FDE that covers `address`, by a linear search. */
pcslot_status pcs_fde_search(const struct pcs_reader *section, uintptr_t address,
                             struct pcs_fde *fde);
/* The same in a module, through its .eh_frame_hdr if it has one. */
pcslot_status pcs_fde_find(const struct pcs_module *module, uintptr_t address, struct pcs_fde *fde);

#pragma GCC visibility pop

#endif

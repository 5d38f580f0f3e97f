/* Finds the unwind rule for a native pc. Signal-safe. */
#ifndef PCS_NATIVE_H
#define PCS_NATIVE_H

#include "dwarf/cfi.h"
#include "unwind/cache.h"

#pragma GCC visibility push(hidden)

/* A rule in full, for frames that no compact rule can express. */
struct pcs_full_rule {
    struct pcs_fde fde;
    struct pcs_row row;
};

/* The cache's miss path. On success either `rule` has a shape, or `full` is filled in. */
pcslot_status pcs_native_rule(struct pcs_view *view, uintptr_t pc, uintptr_t sp, bool interrupted,
                              struct pcs_rule *rule, struct pcs_full_rule *full);

#pragma GCC visibility pop

#endif

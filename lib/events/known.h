/* What one sink has been told: a hash table of code objects by handle. */
#ifndef PCS_KNOWN_H
#define PCS_KNOWN_H

#include "internal.h"

#pragma GCC visibility push(hidden)

struct pcs_known_code {
    pcslot_code code; /* 0 in a free place */
    uint64_t runtime;
    uintptr_t start;
    uintptr_t note; /* the sink's own */
};

struct pcs_known {
    struct pcs_known_code *places;
    size_t capacity; /* a power of two, or 0 */
    size_t count;
};

struct pcs_known_code *pcs_known_find(const struct pcs_known *known, pcslot_code code);
/* A zeroed entry for an object that has none. NULL if memory has run out. */
struct pcs_known_code *pcs_known_add(struct pcs_known *known, pcslot_code code);
/* Later entries may move up, also into this place. */
void pcs_known_remove(struct pcs_known *known, struct pcs_known_code *entry);
void pcs_known_free(struct pcs_known *known);

#pragma GCC visibility pop

#endif

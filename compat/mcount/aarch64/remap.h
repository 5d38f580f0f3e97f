/* Changing instructions that other threads may be running. */
#ifndef PCS_MCOUNT_REMAP_H
#define PCS_MCOUNT_REMAP_H

#include "../posix/posix.h"

#pragma GCC visibility push(hidden)

/* Puts an instruction at each entry that has not been written yet. */
pcslot_status pcs_remap(const struct pcs_image *image, struct pcs_patch *patch,
                        uint32_t (*instruction)(const struct pcs_switch *entry));

#pragma GCC visibility pop

#endif

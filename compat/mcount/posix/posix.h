/* What the files for POSIX systems share. */
#ifndef PCS_MCOUNT_POSIX_H
#define PCS_MCOUNT_POSIX_H

#include "../private.h"

#include <link.h>

#pragma GCC visibility push(hidden)

/* A loaded module, and its file. */
struct pcs_image {
    const struct dl_phdr_info *module;
    int file;
};

/* The caller closes the file, if it is not -1. */
pcslot_status pcs_sites_read(struct pcs_image *image, struct pcs_sites *sites);
/* Whether the range is in one segment that has these PF_ flags. */
bool pcs_module_holds(const struct dl_phdr_info *module, uintptr_t address, size_t size,
                      unsigned flags);

#pragma GCC visibility pop

#endif

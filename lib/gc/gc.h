/* The collector's side of the library. */
#ifndef PCS_GC_H
#define PCS_GC_H

#include "arch/arch.h"

#pragma GCC visibility push(hidden)

/* Called by the entry stub. */
pcslot_status pcs_relocate_from(const pcslot_walk_options *options, pcslot_reloc_fn visit,
                                void *data, uintptr_t *error_address, struct pcs_here *here);

#pragma GCC visibility pop

#endif

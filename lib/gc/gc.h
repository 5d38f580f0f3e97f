/* The collector's side of the library. */
#ifndef PCS_GC_H
#define PCS_GC_H

#include "arch/arch.h"

#pragma GCC visibility push(hidden)

/* Called by the entry stub. */
pcslot_status pcs_relocate_from(pcslot_reloc_fn visit, void *data, struct pcs_here *here);

#pragma GCC visibility pop

#endif

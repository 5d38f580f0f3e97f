/* For functions that are given nothing but a slot. */
#ifndef PCS_SLOTS_H
#define PCS_SLOTS_H

#include "resolve/resolve.h"

#pragma GCC visibility push(hidden)

/* Walks the calling stack to the frame that returns through the slot. */
pcslot_status pcs_site_search(uintptr_t *slot, struct pcs_site *site);

/* With a link register, only its frame can tell a slot's key and whether it is signed. */
PCS_INLINE pcslot_status pcs_site_find(uintptr_t *slot, struct pcs_site *site)
{
    *site = pcs_site_at(slot);
    if (!pcs_is_word(slot))
        return PCSLOT_ERR_INVALID;
    return PCS_LINK_REGISTER ? pcs_site_search(slot, site) : PCSLOT_OK;
}

#pragma GCC visibility pop

#endif

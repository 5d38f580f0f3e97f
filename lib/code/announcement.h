/* One code object, described in the form that the host's unwinder reads. The build picks the file
 * for that form. Everything here locks. */
#ifndef PCS_ANNOUNCEMENT_H
#define PCS_ANNOUNCEMENT_H

#include "code/code.h"

#pragma GCC visibility push(hidden)

struct pcs_announcement;

/* It may take the loader's lock. */
pcslot_status pcs_announcement_create(const pcslot_code_info *code, struct pcs_announcement **made);
/* NULL is allowed. */
void pcs_announcement_destroy(struct pcs_announcement *announcement);

/* These two are called in turn, with the library's lock held. */
pcslot_status pcs_announce(struct pcs_announcement *announcement, const pcslot_code_info *code);
void pcs_withdraw(struct pcs_announcement *announcement);

#pragma GCC visibility pop

#endif

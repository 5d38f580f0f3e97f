/* For the file that lets the system's unwinder through hooked frames, which the build picks. */
#ifndef PCS_UNWINDING_H
#define PCS_UNWINDING_H

#include "hook/hook.h"

#pragma GCC visibility push(hidden)

/* Reports the hooks on a slot of the calling thread, and puts the real address back. */
void pcs_hook_leave(uintptr_t *slot, pcslot_return_reason reason);

#pragma GCC visibility pop

#endif

/* What libpcslot-mcount may use besides the public API, on Linux.
 *
 * The copy of the library that is in charge may be another version, so the stubs share no data with
 * it. They find this just before its trampoline, and do without if the stamp is not the one that
 * they know. Any change here needs a new stamp. */
#ifndef PCS_SHORTCUT_H
#define PCS_SHORTCUT_H

#define PCS_SHORTCUT_STAMP 0x31746f6c736370 /* "pcslot1" */

/* In bytes before the trampoline. */
#define PCS_SHORTCUT_AT_STAMP 32
#define PCS_SHORTCUT_AT_HOOK 24 /* the distance from this word to a pcs_shortcut_fn */
/* x86-64: code to jump to instead of returning into a function that has a PCS_SHORTCUT_PAIRED hook.
 * It returns too, but tells the processor on the way that the next return leads to the trampoline.
 */
#define PCS_SHORTCUT_AT_LEAD_IN 5

#define PCS_SHORTCUT_PAIRED_BIT 63

#ifndef __ASSEMBLER__
#include "internal.h"

/* A flag: the stub was reached by a jump, and will leave through the lead-in. That only decides how
 * well returns are predicted. */
#define PCS_SHORTCUT_PAIRED ((uintptr_t)1 << PCS_SHORTCUT_PAIRED_BIT)

/* pcslot_hook_slot for arguments that are known to be valid, and a slot that is unsigned and its
 * own key. If that would take more than filling in a spare record, it does nothing and gives false.
 * It touches general registers only. */
typedef bool pcs_shortcut_fn(uintptr_t *slot, pcslot_return_fn on_return, void *data,
                             uintptr_t function, const uintptr_t *words, uintptr_t flags);

#pragma GCC visibility push(hidden)
pcs_shortcut_fn pcs_hook_shortcut;
#pragma GCC visibility pop
#endif

#endif

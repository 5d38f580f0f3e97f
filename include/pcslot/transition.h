/* Entry and exit frames: a runtime's record of where managed and native code call each other.
 *
 * The runtime keeps a list for each thread or fiber, newest first, and passes its head to a walk.
 * The records usually live in the frames that they describe. Generated code may fill them in
 * itself; a record must be complete before it is linked. After a longjmp or an exception, the
 * runtime resets the head. */
#ifndef PCSLOT_TRANSITION_H
#define PCSLOT_TRANSITION_H

#include <pcslot/base.h>

PCSLOT_BEGIN_DECLS

#define PCSLOT_TRANSITION_ENTRY 1u /* native code calls managed code */
#define PCSLOT_TRANSITION_EXIT 2u  /* managed code calls native code */

/* The layout is fixed. */
typedef struct pcslot_transition {
    struct pcslot_transition *older;
    uintptr_t kind;
    /* EXIT: the managed frame's sp at the call. ENTRY: any address inside the native frame. */
    uintptr_t sp;
    uintptr_t fp;          /* EXIT: the managed frame's frame pointer */
    uintptr_t *slot;       /* EXIT: the word that holds the managed frame's pc */
    uintptr_t flags;       /* EXIT: PCSLOT_SIGNED_A or _B, if that word is signed */
    uintptr_t reserved[2]; /* zero */
} pcslot_transition;

/* Links an entry. `record` must be a local of the function that calls managed code. Signal-safe. */
PCSLOT_API void pcslot_transition_enter(pcslot_transition **head, pcslot_transition *record);

/* Links an exit, in a native function that managed code has called. `frame_address` is NULL, or
 * that function's __builtin_frame_address(0). On x86-64 Linux the latter is quicker. Otherwise, and
 * always on other platforms, a short walk finds the function's frame; if that fails, nothing is
 * linked. Signal-safe. */
PCSLOT_API pcslot_status pcslot_transition_exit(pcslot_transition **head, pcslot_transition *record,
                                                void *frame_address);

/* Unlinks `record`, and any newer ones. Signal-safe. */
PCSLOT_API void pcslot_transition_pop(pcslot_transition **head, pcslot_transition *record);

PCSLOT_END_DECLS

#endif

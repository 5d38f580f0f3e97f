/* Brackets around native code that blocks.
 *
 * Registers that the bracketing function has not saved still hold its callers' values, and the
 * thread runs on with them. Collectors change copies in the bracket, and the changes are put into
 * the real registers afterwards. */
#include "gc/mutator.h"

_Static_assert(sizeof(struct pcs_bracket) + 128 <= sizeof(pcslot_bracket), "leave room to grow");

static struct pcs_bracket *open_bracket(void)
{
    return pcs_is_resting() ? pcs_this_mutator.rest->bracket : NULL;
}

pcslot_status pcs_native_enter_from(pcslot_bracket *bracket, struct pcs_here *here)
{
    struct pcs_bracket *b = (struct pcs_bracket *)bracket;
    if (!b)
        return PCSLOT_ERR_INVALID;
    if (!pcs_this_mutator.attached || pcs_is_resting())
        return PCSLOT_ERR_STATE;
    pcs_no_stop_begin(); /* or the copies could be out of date at once */
    if (pcs_stash_live(&here->return_address) || pcs_stash_live(PCS_OWN_KEY()))
        pcs_watermarks_pass((uintptr_t)(here + 1));
    b->rest = (struct pcs_rest){.bracket = b};
    b->status = pcs_slot_get(&here->return_address, &b->pc);
    b->sp = (uintptr_t)(here + 1);
    memcpy(b->saved, here->saved, sizeof b->saved);
    memcpy(b->original, here->saved, sizeof b->saved);
    pcs_copy_vectors(b->vectors, here);
    pcs_rest_begin(&b->rest, b->sp);
    pcs_no_stop_end();
    return PCSLOT_OK;
}

pcslot_status pcs_native_leave_from(pcslot_bracket *bracket, struct pcs_here *here)
{
    struct pcs_bracket *b = (struct pcs_bracket *)bracket;
    if (!b || b != open_bracket())
        return b ? PCSLOT_ERR_STATE : PCSLOT_ERR_INVALID;
    pcs_no_stop_begin();
    pcs_rest_end();
    for (int i = 0; i < PCS_SAVED_COUNT; i++)
        if (b->saved[i] != b->original[i])
            here->saved[i] = b->saved[i];
    pcs_no_stop_end();
    return PCSLOT_OK;
}

/* Makes the copies and the bracketing frame's real registers agree, whichever a collector changed.
 * If no walk gets from here to that frame, collectors cannot find these registers either. */
static void reconcile(struct pcs_bracket *b, struct pcs_here *here)
{
    struct pcs_walk walk;
    pcs_walk_start_here(&walk, NULL, here);
    do
        if (pcs_walk_step(&walk) != PCSLOT_OK)
            return;
    while (b->sp - walk.frame.sp >= walk.frame.caller_sp - walk.frame.sp ||
           walk.frame.kind == PCSLOT_FRAME_SIGNAL);
    for (int i = 0; i < PCS_SAVED_COUNT; i++) {
        if (walk.saved[i] && b->saved[i] != b->original[i])
            *walk.saved[i] = b->saved[i];
        if (walk.saved[i])
            b->original[i] = b->saved[i] = *walk.saved[i];
    }
}

pcslot_status pcs_native_call_back_from(void (*function)(void *data), void *data,
                                        struct pcs_here *here)
{
    struct pcs_bracket *b = open_bracket();
    if (!function || !b)
        return function ? PCSLOT_ERR_STATE : PCSLOT_ERR_INVALID;
    pcs_no_stop_begin();
    pcs_rest_end();
    if (memcmp(b->saved, b->original, sizeof b->saved) != 0)
        reconcile(b, here);
    pcs_no_stop_end();

    function(data);

    /* This thread may have been the collector, so there is no telling whether anything changed. */
    pcs_no_stop_begin();
    pcs_watermarks_pass(b->sp);
    reconcile(b, here);
    pcs_rest_begin(&b->rest, b->sp);
    pcs_no_stop_end();
    return PCSLOT_OK;
}

/* Sampled walks: steps that may fault, or that ask before they read. */
#include "walk/recovery.h"

void pcs_walk_guarded(struct pcs_walk *walk, void (*steps)(void *argument), void *argument)
{
    unsigned outer = pcs_this_thread.guard;
    pcs_this_thread.guard = pcs_this_thread.callbacks + 1;
    walk->guarded = true;
    /* Outside the guard the shape is kept aside, which keeps pcslot_iter_next off its short way. */
    walk->shape = walk->sampled_shape;
    pcslot_status status = pcs_recover_from_faults(argument, steps);
    if (status != PCSLOT_OK)
        pcs_walk_end(walk, status);
    walk->sampled_shape = walk->shape;
    walk->shape = 0;
    walk->guarded = false;
    pcs_this_thread.guard = outer;
}

bool pcs_walk_probe(struct pcs_walk *walk, const void *word)
{
    uintptr_t page = (uintptr_t)word / PCS_PAGE + 1; /* so that 0 is none */
    if (page != walk->readable_page && !pcs_os_readable((void *)((uintptr_t)word & -PCS_WORD)))
        return false;
    walk->readable_page = page;
    return true;
}

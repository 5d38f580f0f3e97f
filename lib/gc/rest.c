/* How a thread comes to rest, where its walk then starts, and how it goes on. */
#include "gc/mutator.h"

void pcs_no_stop_begin(void)
{
    pcs_this_mutator.no_stop++;
    PCS_SIGNAL_FENCE();
}

void pcs_no_stop_end(void)
{
    PCS_SIGNAL_FENCE();
    if (pcs_this_mutator.no_stop)
        pcs_this_mutator.no_stop--;
}

static bool any_hooked(const uintptr_t *slot, const void *end)
{
    while ((const void *)slot < end && !pcs_stash_live(slot))
        slot++;
    return (const void *)slot < end;
}

void pcs_rest_begin(struct pcs_rest *rest, uintptr_t sp)
{
    struct pcs_mutator *self = &pcs_this_mutator;
    pcs_no_stop_begin();
    /* A stop by signal may have left a mark on one of the library's frames, which walks skip. */
    if (rest->here && any_hooked(PCS_OWN_KEY(), rest->here))
        pcs_watermarks_pass((uintptr_t)rest->here);
    rest->transitions = pcs_own_transitions();
    rest->tracer_mark = pcs_built_in_mark(sp);
    self->rest = rest;
    /* Publishes the stack to the collector's load of the state. */
    uint32_t before = atomic_fetch_or(&self->state, PCS_SAFE);
    pcs_no_stop_end();
    if (before & PCS_WANTED && (int32_t)--pcs_stopping.awaited <= 0)
        pcs_os_wake(&pcs_stopping.awaited);
}

void pcs_rest_end(void)
{
    for (;;) {
        /* Read first: a collector clears PCS_WANTED and then counts the resume. */
        uint32_t resumes = pcs_stopping.resumes;
        uint32_t state = pcs_this_mutator.state;
        if (state & PCS_WANTED)
            pcs_os_wait(&pcs_stopping.resumes, resumes, PCS_NEVER);
        else if (atomic_compare_exchange_weak(&pcs_this_mutator.state, &state, 0))
            return;
    }
}

void pcs_safepoint_from(struct pcs_here *here)
{
    uint32_t state = PCS_RELAXED(&pcs_this_mutator.state);
    if (PCS_LIKELY((state & (PCS_WANTED | PCS_SAFE)) != PCS_WANTED) || pcs_this_mutator.no_stop)
        return;
    struct pcs_rest rest = {.here = here};
    pcs_rest_begin(&rest, (uintptr_t)&here->return_address);
    pcs_rest_end();
}

const volatile uint32_t *pcs_safepoint_word(void)
{
    return (const volatile uint32_t *)&pcs_this_mutator.state;
}

pcslot_status pcs_rest_start_walk(const struct pcs_mutator *mutator, struct pcs_walk *walk,
                                  uint32_t flags)
{
    const struct pcs_rest *rest = mutator->rest;
    pcslot_walk_options options = {sizeof options, flags, mutator->thread, rest->transitions};
    pcslot_status status;
    if (rest->context) {
        status = pcs_iter_init_context((pcslot_iter *)walk, rest->context, &options);
    } else if (rest->here) {
        status = pcs_walk_start_here(walk, &options, rest->here);
    } else if (rest->bracket) {
        struct pcs_bracket *bracket = rest->bracket;
        status = pcs_walk_start_after(walk, &options, bracket->pc, bracket->sp, bracket->saved,
                                      bracket->vectors);
        if (bracket->status != PCSLOT_OK)
            status = pcs_walk_end(walk, bracket->status);
    } else {
        pcs_walk_start_after(walk, &options, 0, PCS_WORD, NULL, NULL);
        pcs_walk_end(walk, PCSLOT_END);
        return PCSLOT_OK;
    }
    walk->session.built_in_mark = rest->tracer_mark;
    walk->session.running = rest->bracket != NULL;
    return status;
}

/* The list of attached threads, and the turn that collectors and changes to the list take. */
#include "gc/mutator.h"

PCS_THREAD_LOCAL struct pcs_mutator pcs_local_mutator;
struct pcs_stopping pcs_stopping;

static bool wait_for_turn(uint64_t deadline)
{
    while (atomic_exchange(&pcs_stopping.turn, 2)) {
        if (deadline != PCS_NEVER && pcs_os_now() >= deadline)
            return false;
        pcs_os_wait(&pcs_stopping.turn, 2, deadline);
    }
    return true;
}

pcslot_status pcs_turn_take(struct pcs_rest *rest, uintptr_t sp, uint64_t deadline)
{
    pcslot_thread self = pcs_os_thread_self();
    if (pcs_stopping.whose_turn == self)
        return PCSLOT_ERR_STATE;
    uint32_t free = 0;
    bool got = atomic_compare_exchange_strong(&pcs_stopping.turn, &free, 1);
    if (!got) {
        bool rests = pcs_this_mutator.attached && !pcs_is_resting();
        if (rests)
            pcs_rest_begin(rest, sp);
        got = wait_for_turn(deadline);
        /* A thread that the other collector still holds cannot go back to its code, timeout
         * or not. */
        if (rests)
            pcs_rest_end();
    }
    if (got)
        pcs_stopping.whose_turn = self;
    return got ? PCSLOT_OK : PCSLOT_ERR_TIMEOUT;
}

void pcs_turn_give(void)
{
    pcs_stopping.whose_turn = 0;
    if (atomic_exchange(&pcs_stopping.turn, 0) == 2)
        pcs_os_wake(&pcs_stopping.turn);
}

static void link_self(void)
{
    struct pcs_mutator *self = &pcs_this_mutator;
    self->task = pcs_os_task_self();
    self->next = pcs_stopping.mutators;
    self->from = &pcs_stopping.mutators;
    if (self->next)
        self->next->from = &self->next;
    pcs_stopping.mutators = self;
    pcs_stopping.count++;
}

static void forget_other_threads(void)
{
    pcs_stopping.mutators = NULL;
    pcs_stopping.count = 0;
    if (pcs_this_mutator.attached)
        link_self();
    pcs_this_mutator.state &= PCS_SAFE;
    bool own_turn = pcs_stopping.whose_turn == pcs_os_thread_self();
    pcs_world_forget(own_turn);
    if (!own_turn)
        pcs_turn_give();
}

static void thread_exits(void)
{
    /* It left a bracket by pthread_exit, and those frames are gone. */
    if (pcs_is_resting())
        pcs_rest_end();
    pcs_this_thread.transitions = NULL;
    pcs_thread_detach();
}

void pcs_mutators_init(void)
{
    static _Atomic bool done;
    if (done)
        return;
    pcs_os_lock();
    if (!done)
        pcs_os_on_fork_child(forget_other_threads);
    done = true;
    pcs_os_unlock();
}

pcslot_status pcs_thread_attach(pcslot_transition **transitions, void *data)
{
    struct pcs_mutator *self = &pcs_this_mutator;
    if (self->attached)
        return PCSLOT_ERR_STATE;
    pcs_mutators_init();
    if (!pcs_os_call_at_thread_exit(thread_exits))
        return PCSLOT_ERR_SYSTEM;
    pcslot_status status = pcs_turn_take(NULL, 0, PCS_NEVER);
    if (status != PCSLOT_OK)
        return status;
    pcs_thread_set_transitions(transitions);
    self->data = data;
    self->thread = pcs_os_thread_self();
    self->local = &pcs_this_thread;
    self->attached = true;
    link_self();
    pcs_turn_give();
    return PCSLOT_OK;
}

pcslot_status pcs_thread_detach(void)
{
    struct pcs_mutator *self = &pcs_this_mutator;
    struct pcs_rest no_frames = {0};
    pcslot_status status = self->attached && !pcs_is_resting()
                               ? pcs_turn_take(&no_frames, 0, PCS_NEVER)
                               : PCSLOT_ERR_STATE;
    if (status != PCSLOT_OK)
        return status;
    *self->from = self->next;
    if (self->next)
        self->next->from = self->from;
    pcs_stopping.count--;
    self->attached = false;
    pcs_thread_set_transitions(NULL);
    pcs_turn_give();
    return PCSLOT_OK;
}

void pcs_thread_set_transitions(pcslot_transition **transitions)
{
    pcs_this_thread.transitions = transitions;
}

/* Interrupts threads with a signal. The handler decides whether its thread rests. */
#include "gc/interrupt.h"

static int stop_signal;
static _Atomic bool signal_installed;

pcslot_status pcs_stop_signal_set(int signal)
{
    if (!pcs_os_can_stop_with(signal))
        return PCSLOT_ERR_INVALID;
    pcs_os_lock();
    bool too_late = signal_installed && signal != stop_signal;
    if (!signal_installed)
        stop_signal = signal;
    pcs_os_unlock();
    return too_late ? PCSLOT_ERR_STATE : PCSLOT_OK;
}

static bool note_module(const struct pcs_module *module, void *tls, void *count)
{
    (void)tls;
    size_t *n = count;
    uintptr_t in_loader = (uintptr_t)pcs_os_module_symbol(module, "_dl_debug_state");
    if (in_loader && *module->name && module->permanent)
        pcs_os_module_segment(module, in_loader, PCS_SEGMENT_TEXT, &pcs_hazards.loader);
    uintptr_t entry = (uintptr_t)pcs_os_module_symbol(module, "_Unwind_GetCFA");
    /* A program that has one linked in would never be stopped at all. */
    if (entry && *n < PCS_COUNT(pcs_hazards.unwinders) && *module->name && module->permanent &&
        pcs_os_module_segment(module, entry, PCS_SEGMENT_TEXT, &pcs_hazards.unwinders[*n]))
        ++*n;
    return false;
}

static void stop_here(void *context)
{
    struct pcs_mutator *self = &pcs_this_mutator;
    if ((self->state & (PCS_WANTED | PCS_SAFE)) != PCS_WANTED)
        return;
    /* A signal that was blocked can arrive during a cooperative stop. A later collector sets its
     * flags and then reads `handling`, so one sees the other. */
    uint32_t flags = pcs_stopping.flags;
    self->handling = flags;
    bool stops = flags & PCSLOT_STOP_BY_SIGNAL && flags == pcs_stopping.flags &&
                 pcs_is_good_place(self, context, flags);
    if (stops) {
        struct pcs_rest rest = {.context = context};
        pcs_rest_begin(&rest, 0);
        pcs_rest_end();
    }
    self->handling = 0;
    uint32_t state = PCS_WANTED;
    if (!stops && pcs_stopping.flags & PCSLOT_STOP_BY_SIGNAL &&
        atomic_compare_exchange_strong(&self->state, &state, PCS_WANTED | PCS_DECLINED)) {
        pcs_stopping.awaited--; /* the collector counts it again when it signals again */
        pcs_os_wake(&pcs_stopping.awaited);
    }
}

pcslot_status pcs_interrupts_init(void)
{
    if (signal_installed)
        return PCSLOT_OK;
    /* Another collector must not stop this thread while it holds a lock that others wait
     * for here. */
    pcs_no_stop_begin();
    pcs_os_lock();
    pcslot_status status = PCSLOT_OK;
    if (!signal_installed) {
        size_t unwinders = 0;
        pcs_os_each_module(note_module, &unwinders);
        pcs_hazards.doubtful_steps = 1;
        stop_signal = stop_signal ? stop_signal : pcs_os_default_stop_signal();
        status = pcs_os_catch_stops(stop_signal, stop_here);
        signal_installed = status == PCSLOT_OK;
    }
    pcs_os_unlock();
    pcs_no_stop_end();
    return status;
}

/* If the kernel's queue of signals is full, the thread counts as having declined. */
void pcs_interrupt(struct pcs_mutator *mutator)
{
    if (!pcs_os_send_stop(mutator->task, stop_signal)) {
        mutator->state |= PCS_DECLINED;
        pcs_stopping.awaited--;
    }
}

void pcs_let_go(struct pcs_mutator *mutator)
{
    mutator->state &= PCS_SAFE;
}

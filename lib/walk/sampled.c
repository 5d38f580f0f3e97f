/* Sampled walks: steps that may fault, and the recovery when they do.
 *
 * Steps run under pcs_guarded. To tell such a fault from one in a signal handler that interrupted
 * the step, the fault handler walks the faulting stack, and must meet the guard before any signal
 * frame. So there is no jump buffer that a longjmp could leave dangling. */
#include "walk/walk.h"

#define MAX_GUARDED_FRAMES 32

static _Atomic bool recovering;

pcslot_status pcs_faults_enable(void)
{
    pcs_os_lock();
    if (!recovering)
        pcs_os_catch_faults();
    recovering = true;
    pcs_os_unlock();
    return PCSLOT_OK;
}

void pcs_faults_delegate(void)
{
    recovering = true;
}

bool pcs_walk_may_fault(uint32_t flags)
{
    return PCS_ACQUIRE(&recovering) && (flags & PCSLOT_WALK_MAY_FAULT || !pcs_os_faults_blocked());
}

static PCS_NOINLINE bool recover(void *context)
{
    pcslot_iter iter;
    const pcslot_frame *frame;
    pcs_iter_init_context(&iter, context, NULL);
    for (int i = 0; i < MAX_GUARDED_FRAMES && pcs_iter_next(&iter, &frame) == PCSLOT_OK &&
                    frame->kind != PCSLOT_FRAME_SIGNAL;
         i++) {
        if (frame->pc == (uintptr_t)pcs_guard_return && i) {
            *pcs_context_register(context, PCS_REG_SP) = frame->sp;
            *pcs_context_register(context, PCS_REG_PC) = (uintptr_t)pcs_guard_recovery;
            return true;
        }
    }
    return false;
}

/* A fault in a resolver or a code map is its owner's bug, and could not be cleaned up after. */
int pcs_fault_handle(const void *info, void *context)
{
    return pcs_this_thread.guard == pcs_this_thread.callbacks + 1 && info && context &&
           pcs_os_is_fault(info) && recover(context);
}

void pcs_walk_guarded(struct pcs_walk *walk, void (*steps)(void *argument), void *argument)
{
    unsigned outer = pcs_this_thread.guard;
    pcs_this_thread.guard = pcs_this_thread.callbacks + 1;
    walk->guarded = true;
    /* Outside the guard the shape is kept aside, which keeps pcslot_iter_next off its short way. */
    walk->shape = walk->sampled_shape;
    if (!pcs_guarded(argument, steps))
        pcs_walk_end(walk, PCSLOT_ERR_FAULT);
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

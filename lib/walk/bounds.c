/* Decides whether a step leads to a place where a frame can be.
 *
 * A step up the same stack and short of its known end is trusted. Anything else is rare, and costs
 * a system call to see that the memory is there. */
#include "stack/stacks.h"
#include "walk/walk.h"

/* How far below its top an sp is taken to be on a thread's own stack. */
#define USUAL_STACK_SIZE ((uintptr_t)8 << 20)

void pcs_walk_enter_stack(struct pcs_walk *walk, uintptr_t sp)
{
    uintptr_t high = pcs_stack_high(sp);
    walk->limit = high ? high : pcs_os_stack_top(walk->session.thread, sp);
}

bool pcs_walk_can_read(struct pcs_walk *walk, uintptr_t address)
{
    if (!pcs_is_word((void *)address))
        return false;
    uintptr_t low = walk->frame.sp - PCS_RED_ZONE;
    return (!walk->probing && address - low < PCS_TRUSTED_STEP && address < walk->limit) ||
           pcs_walk_probe(walk, (void *)address);
}

/* A sampled walk needs no answer: it checks each read, or survives it. */
bool pcs_walk_can_start(struct pcs_walk *walk, uintptr_t from, uintptr_t sp)
{
    bool on_known_stack = walk->limit - sp < USUAL_STACK_SIZE || pcs_stack_high(sp);
    bool near = sp - from < PCS_TRUSTED_STEP && pcs_os_stack_top(0, from) > sp;
    return walk->flags & PCSLOT_WALK_SAMPLED || on_known_stack || near ||
           pcs_os_readable((void *)sp);
}

static bool may_step_to(struct pcs_walk *walk, uintptr_t caller_sp)
{
    uintptr_t sp = walk->frame.sp;
    if (pcs_step_is_plain(sp, caller_sp, walk->limit))
        return true;
    if (!pcs_is_word((void *)caller_sp))
        return false;
    /* Only an interrupted frame can be empty. */
    if (caller_sp == sp && !walk->next.interrupted)
        return walk->frame.flags & PCSLOT_FRAME_INTERRUPTED;
    bool switches = walk->next.interrupted || pcs_stack_high(sp) != pcs_stack_high(caller_sp - 1);
    if (switches ? ++walk->stack_switches > PCS_MAX_STACK_SWITCHES : caller_sp < sp)
        return false;
    if (switches || caller_sp > walk->limit)
        pcs_walk_enter_stack(walk, caller_sp - 1);
    if (walk->next.interrupted)
        return pcs_walk_can_start(walk, sp, caller_sp);
    return pcs_os_readable((uintptr_t *)caller_sp + PCS_SLOT_OFFSET);
}

pcslot_status pcs_walk_set_caller(struct pcs_walk *walk, uintptr_t caller_sp, uintptr_t *slot)
{
    if (!may_step_to(walk, caller_sp))
        return PCSLOT_ERR_BAD_FRAME;
    walk->frame.caller_sp = caller_sp;
    walk->frame.return_slot = slot;
    walk->next.site = (struct pcs_site){slot, walk->next.interrupted ? NULL : slot};
    return PCSLOT_OK;
}

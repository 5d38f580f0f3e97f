// Return hooks. Each has a ticket, which says what its one report must be.
#include "torture.h"

namespace
{

void reported(pcslot_return *ret, void *data)
{
    Stack &stack = *static_cast<Stack *>(data);
    Ticket &ticket = stack.tickets[ret->words[0] % MAX_TICKETS];
    CHECK(ret->reason == ticket.fate);
    CHECK(__atomic_exchange_n(&ticket.serial, 0, __ATOMIC_RELAXED) == ret->words[0]);
    count(static_cast<Event>(static_cast<int>(Event::hooks_returned) + ret->reason));
    if (ret->reason == PCSLOT_ABANDONED) // perhaps on a collector's thread
        return;
    stack.hooks_due--;
    if (ret->reason == PCSLOT_RETURNED)
        *pcslot_return_register(ret, PCSLOT_RESULT_REGISTER) += HOOK_ADDS;
    if (!ret->words[1])
        return;
    pcslot_safepoint();
    if (!pick(stack, 64)) {
        count(Event::collections_in_hooks);
        collect(stack);
    }
}

} // namespace

Ticket *hook(Stack &stack, uintptr_t *slot, bool may_stop)
{
    Ticket *ticket;
    int tries = 0;
    do {
        CHECK(tries++ < MAX_TICKETS);
        ticket = &stack.tickets[++stack.serials % MAX_TICKETS];
    } while (ticket->serial);
    ticket->serial = stack.serials;
    ticket->fate = PCSLOT_UNWOUND; // unless the frame ends in another way
    stack.hooks_due++;
    const uint32_t flags = pick(stack, 4) ? 0 : PCSLOT_HOOK_KEEP_ALL;
    const pcslot_hook how = {sizeof how, reported, &stack, 0, {stack.serials, may_stop}, flags};
    CHECK_OK(pcslot_hook_slot(slot, &how));
    return ticket;
}

void unhook(uintptr_t *slot)
{
    CHECK_OK(pcslot_unhook_slot(slot, reported));
}

void doom_hooks(Stack &stack, int depth)
{
    for (; depth < stack.depth; depth++) {
        for (Ticket *ticket : stack.levels[depth].tickets) {
            if (ticket) {
                ticket->fate = PCSLOT_ABANDONED;
                stack.hooks_due--;
            }
        }
    }
}

void check_all_reported(const Stack &stack)
{
    CHECK(!stack.hooks_due);
    for (const Ticket &ticket : stack.tickets)
        CHECK(!ticket.serial);
}

/* Hooked frames for backtrace(3) and for a debugger, which stops in the functions named stop_*. */
#include "tickets.h"

#include <execinfo.h>

static struct ticket tickets[4];
static void *callers[3]; /* innermost first */

static void check_backtrace(size_t first)
{
    void *pcs[64];
    int count = backtrace(pcs, COUNT(pcs));
    for (int i = 0; i < count && first < COUNT(callers); i++)
        first += pcs[i] == callers[first];
    CHECK(first == COUNT(callers));
}

NOINLINE void stop_below_hooks(void)
{
    check_backtrace(0);
    NO_TAIL_CALL();
}

NOINLINE void stop_in_callback(pcslot_return *ret, void *data)
{
    check_backtrace(0);
    punch(ret, data);
}

NOINLINE void inner(void)
{
    callers[0] = __builtin_return_address(0);
    HOOK(&tickets[2]);
    hook_with(OWN_SLOT(), stop_in_callback, &tickets[3]);
    stop_below_hooks();
    NO_TAIL_CALL();
}

NOINLINE void middle(void)
{
    callers[1] = __builtin_return_address(0);
    HOOK(&tickets[1]);
    inner();
    NO_TAIL_CALL();
}

NOINLINE void outer(void)
{
    callers[2] = __builtin_return_address(0);
    HOOK(&tickets[0]);
    middle();
    NO_TAIL_CALL();
}

int main(void)
{
    outer();
    CHECK(all_reported(tickets, COUNT(tickets), PCSLOT_RETURNED));
    puts("ok");
}

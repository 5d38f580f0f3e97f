/* Stops under generated code that has moved, for a debugger to name. */
#include "collector.h"

#include <signal.h>

static NOINLINE int stop(void)
{
    hook_return_to_code();
    collect();
    CHECK_OK(pcslot_events_flush());
    return raise(SIGTRAP);
}

int main(void)
{
    add_code();
    return call_through_code(stop);
}

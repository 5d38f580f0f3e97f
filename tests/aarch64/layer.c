/* One frame of mixed.c's stack. It is built with each way of signing. */
#include "check.h"

long LAYER(long (*below)(uintptr_t *slot, void *caller));
long LAYER(long (*below)(uintptr_t *slot, void *caller))
{
    return below(OWN_SLOT(), __builtin_return_address(0)) + 1;
}

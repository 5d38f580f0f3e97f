/* A tracer that exports a resolver. */
#include <stdint.h>

uintptr_t ResolveReturnAddressLocation(uintptr_t word);

uintptr_t ResolveReturnAddressLocation(uintptr_t word)
{
    return word;
}

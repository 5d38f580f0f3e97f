/* Call frame instructions. The compact rule that a native frame gets, the cached one and the one
 * for generated code must agree. The input is flags, a place in the function, and instructions. */
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct input input = {data, size};
    uint32_t flags = take(&input, 1) & (PCSLOT_WALK_AT_CALL | PCSLOT_WALK_SAMPLED);
    size_t offset = take(&input, 1);
    compare_steps(input, offset, flags);
    return 0;
}

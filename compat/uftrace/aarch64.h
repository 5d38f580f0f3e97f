/* Instructions that both files for aarch64 look for. */
#ifndef PCS_UFTRACE_AARCH64_H
#define PCS_UFTRACE_AARCH64_H

#include "internal.h"

#define PUSH_RECORD 0xa9bf7bfdu /* stp x29, x30, [sp, #-16]! */

PCS_INLINE bool uftrace_is_call(uint32_t instruction)
{
    return instruction >> 26 == 0x25; /* bl */
}

#endif

/* Scraps of machine code. Each processor has the same ones in code_NAME.h. */
#ifndef TESTS_CODE_H
#define TESTS_CODE_H

#include "cpu.h"

#include <string.h>

/* Unless it says otherwise, a body calls its first argument with the second, and returns the result
 * plus one. */
typedef long (*callee_fn)(void *data);
typedef long (*body_fn)(callee_fn callee, void *data);

struct body {
    const void *bytes;
    size_t size;
    size_t return_offset;
};

#define FIXED_FRAME_SIZE 32
#define EH_FRAME_START_FIELD 32

#include FOR_CPU(code)

/* Before code that was written runs. */
UNSEEN void flush_code(void *start, size_t size)
{
    __builtin___clear_cache((char *)start, (char *)start + size);
}

#endif

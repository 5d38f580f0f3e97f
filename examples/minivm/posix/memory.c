/* Pages for code, from mmap. */
#include "../support.h"
#include "../system.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>

uint8_t *pages_map(size_t size)
{
    void *start = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED)
        fail(EXIT_RUNTIME, "cannot map a code space: %s", strerror(errno));
    return start;
}

void pages_unmap(uint8_t *start, size_t size)
{
    munmap(start, size);
}

static void protect(uint8_t *start, size_t size, unsigned protection)
{
    if (mprotect(start, size, (int)protection) != 0)
        fail(EXIT_RUNTIME, "cannot protect a code space: %s", strerror(errno));
}

void pages_make_writable(uint8_t *start, size_t size)
{
    protect(start, size, PROT_READ | PROT_WRITE);
}

void pages_make_executable(uint8_t *start, size_t size, unsigned extra)
{
    protect(start, size, PROT_READ | PROT_EXEC | extra);
    __builtin___clear_cache((char *)start, (char *)start + size);
}

/* Pages for code, from VirtualAlloc. */
#include "../support.h"
#include "../system.h"

#include <windows.h>

uint8_t *pages_map(size_t size)
{
    void *start = VirtualAlloc(NULL, size, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE);
    if (!start)
        fail(EXIT_RUNTIME, "cannot map a code space: error %lu", GetLastError());
    return start;
}

void pages_unmap(uint8_t *start, size_t size)
{
    (void)size;
    VirtualFree(start, 0, MEM_RELEASE);
}

static void protect(uint8_t *start, size_t size, DWORD protection)
{
    DWORD before;
    if (!VirtualProtect(start, size, protection, &before))
        fail(EXIT_RUNTIME, "cannot protect a code space: error %lu", GetLastError());
}

void pages_make_writable(uint8_t *start, size_t size)
{
    protect(start, size, PAGE_READWRITE);
}

void pages_make_executable(uint8_t *start, size_t size, unsigned extra)
{
    protect(start, size, PAGE_EXECUTE_READ | extra);
    FlushInstructionCache(GetCurrentProcess(), start, size);
}

/* Pages, and questions about the address space. */
#include "nt.h"

#define GRANULE ((uintptr_t)64 << 10) /* the alignment of a reservation */

static void *allocate(uintptr_t start, size_t size, DWORD how)
{
    DWORD error = GetLastError();
    void *pages = VirtualAlloc((void *)start, size, how, PAGE_READWRITE);
    SetLastError(error);
    return pages;
}

static bool query(uintptr_t address, MEMORY_BASIC_INFORMATION *region)
{
    DWORD error = GetLastError();
    bool known = VirtualQuery((void *)address, region, sizeof *region) != 0;
    SetLastError(error);
    return known;
}

void *pcs_os_map(size_t size)
{
    return allocate(0, size, MEM_RESERVE | MEM_COMMIT);
}

/* Part of a reservation cannot be given back, but what is not committed costs only addresses. */
void *pcs_os_map_aligned(size_t size)
{
    void *reserved = allocate(0, 2 * size, MEM_RESERVE);
    if (!reserved)
        return NULL;
    void *pages = allocate(((uintptr_t)reserved + size - 1) & -size, size, MEM_COMMIT);
    if (!pages)
        pcs_os_unmap(reserved, 2 * size);
    return pages;
}

void pcs_os_unmap(void *start, size_t size)
{
    (void)size;
    DWORD error = GetLastError();
    VirtualFree(start, 0, MEM_RELEASE);
    SetLastError(error);
}

void *pcs_map_between(uintptr_t low, uintptr_t high, size_t size)
{
    MEMORY_BASIC_INFORMATION region;
    for (uintptr_t at = low;;) {
        at = (at + GRANULE - 1) & -GRANULE;
        if (at + size > high || !query(at, &region))
            return NULL;
        bool fits = region.State == MEM_FREE && region.RegionSize >= size;
        void *pages = fits ? allocate(at, size, MEM_RESERVE | MEM_COMMIT) : NULL;
        if (pages)
            return pages;
        at += fits ? GRANULE : region.RegionSize; /* another thread may have been first */
    }
}

bool pcs_os_readable(const void *word)
{
    MEMORY_BASIC_INFORMATION region;
    return query((uintptr_t)word, &region) && region.State == MEM_COMMIT &&
           !(region.Protect & (PAGE_NOACCESS | PAGE_EXECUTE | PAGE_GUARD));
}

/* The system has taken PAGE_GUARD off the page, and left the rest of its protection. */
void pcs_rearm_guard_page(uintptr_t address)
{
    MEMORY_BASIC_INFORMATION region;
    DWORD error = GetLastError();
    DWORD earlier;
    if (query(address, &region) && region.State == MEM_COMMIT)
        VirtualProtect((void *)address, 1, region.Protect | PAGE_GUARD, &earlier);
    SetLastError(error);
}

/* Nothing in this kernel writes to slots. */
bool pcs_os_is_return_probe(uintptr_t pc)
{
    (void)pc;
    return false;
}

/* Makes the processor enforce landing pads in the program that it is linked into, and in libpcslot.
 * The loader does that only if every object has them, and the C library's start files may not. */
#include "check.h"

#include <link.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static int protect(struct dl_phdr_info *info, size_t size, void *extra)
{
    (void)size;
    if (*info->dlpi_name && !strstr(info->dlpi_name, "libpcslot"))
        return 0;
    for (int i = 0; i < info->dlpi_phnum; i++) {
        const Elf64_Phdr *segment = &info->dlpi_phdr[i];
        uintptr_t start = info->dlpi_addr + segment->p_vaddr;
        uintptr_t page = start & -(uintptr_t)getpagesize();
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_X)
            CHECK(mprotect((void *)page, start + segment->p_memsz - page,
                           PROT_READ | PROT_EXEC | (int)(intptr_t)extra) == 0);
    }
    return 0;
}

static void unguard(void)
{
    dl_iterate_phdr(protect, NULL);
}

__attribute__((constructor)) static void guard(void)
{
    dl_iterate_phdr(protect, (void *)PROT_BTI);
    CHECK(atexit(unguard) == 0);
}

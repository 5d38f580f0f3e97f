/* Finds a module that dlopen loaded, with the lock-free call that glibc has since 2.35. */
#include "posix.h"

#include <dlfcn.h>

void pcs_loaded_init(void)
{
}

bool pcs_loaded_find(uintptr_t address, struct pcs_module *module)
{
    struct dl_find_object found;
    if (_dl_find_object((void *)address, &found) != 0)
        return false;
    const ElfW(Ehdr) *elf = found.dlfo_map_start;
    *module = (struct pcs_module){
        .start = (uintptr_t)found.dlfo_map_start,
        .end = (uintptr_t)found.dlfo_map_end,
        .bias = found.dlfo_link_map->l_addr,
        .name = found.dlfo_link_map->l_name,
    };
    /* A module that has its headers elsewhere shows no segments. */
    if (pcs_elf_starts_module(elf)) {
        module->headers = (const char *)elf + elf->e_phoff;
        module->header_count = elf->e_phnum;
    }
    return true;
}

/* Finds the module around an address without a lock, and lists all modules with one. */
#include "posix.h"

#include <dlfcn.h>

bool pcs_os_module_find(uintptr_t address, struct pcs_module *module)
{
    const struct pcs_module *permanent = pcs_startup_find(address);
    if (permanent) {
        *module = *permanent;
        return true;
    }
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
    /* Linkers put the headers in the first page. A module that differs shows no segments. */
    if (memcmp(elf->e_ident, ELFMAG, SELFMAG) == 0 &&
        elf->e_phoff + elf->e_phnum * sizeof(pcs_phdr) <= PCS_PAGE) {
        module->headers = (const char *)elf + elf->e_phoff;
        module->header_count = elf->e_phnum;
    }
    return true;
}

struct visitor {
    pcs_module_fn visit;
    void *data;
};

static int visit_module(struct dl_phdr_info *info, size_t size, void *data)
{
    (void)size;
    const struct visitor *visitor = data;
    struct pcs_module module = {
        .start = UINTPTR_MAX,
        .bias = info->dlpi_addr,
        .headers = info->dlpi_phdr,
        .header_count = info->dlpi_phnum,
        .name = info->dlpi_name ? info->dlpi_name : "",
    };
    for (const pcs_phdr *h = NULL; (h = pcs_elf_header(&module, PT_LOAD, h));) {
        uintptr_t start = module.bias + h->p_vaddr;
        if (start < module.start)
            module.start = start;
        if (start + h->p_memsz > module.end)
            module.end = start + h->p_memsz;
    }
    module.permanent = pcs_startup_find(module.start) != NULL;
    return visitor->visit(&module, info->dlpi_tls_data, visitor->data);
}

bool pcs_os_each_module(pcs_module_fn visit, void *data)
{
    struct visitor visitor = {visit, data};
    return dl_iterate_phdr(visit_module, &visitor) != 0;
}

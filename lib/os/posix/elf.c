/* Reads a loaded module's ELF structures in place. Nothing here locks. */
#include "posix.h"

const pcs_phdr *pcs_elf_header(const struct pcs_module *module, uint32_t type,
                               const pcs_phdr *previous)
{
    const pcs_phdr *first = module->headers;
    for (const pcs_phdr *h = previous ? previous + 1 : first; h < first + module->header_count; h++)
        if (h->p_type == type)
            return h;
    return NULL;
}

void pcs_elf_cover(struct pcs_module *module, const pcs_phdr *segment)
{
    uintptr_t start = module->bias + segment->p_vaddr;
    if (start < module->start)
        module->start = start;
    if (start + segment->p_memsz > module->end)
        module->end = start + segment->p_memsz;
}

bool pcs_elf_starts_module(const ElfW(Ehdr) * elf)
{
    return memcmp(elf->e_ident, ELFMAG, SELFMAG) == 0 && elf->e_phoff <= PCS_PAGE &&
           elf->e_phoff + elf->e_phnum * sizeof(pcs_phdr) <= PCS_PAGE;
}

static struct pcs_span span_of(const struct pcs_module *module, const pcs_phdr *header)
{
    const uint8_t *start = (const uint8_t *)(module->bias + header->p_vaddr);
    return (struct pcs_span){start, start + header->p_memsz};
}

bool pcs_os_module_segment(const struct pcs_module *module, uintptr_t address,
                           enum pcs_segment_kind kind, struct pcs_span *segment)
{
    static const uint32_t flags[] = {
        [PCS_SEGMENT_ANY] = PF_R,
        [PCS_SEGMENT_TEXT] = PF_R | PF_X,
        [PCS_SEGMENT_DATA] = PF_R | PF_W,
    };
    for (const pcs_phdr *h = NULL; (h = pcs_elf_header(module, PT_LOAD, h));) {
        if (address - (module->bias + h->p_vaddr) < h->p_memsz) {
            *segment = span_of(module, h);
            return (h->p_flags & flags[kind]) == flags[kind];
        }
    }
    return false;
}

bool pcs_elf_note(const struct pcs_module *module, const char *owner, uint32_t type,
                  struct pcs_span *note)
{
    size_t owner_size = strlen(owner) + 1;
    for (const pcs_phdr *h = NULL; (h = pcs_elf_header(module, PT_NOTE, h));) {
        const uint8_t *notes = span_of(module, h).start;
        size_t pad = h->p_align == 8 ? 7 : 3;
        for (size_t at = 0; at + sizeof(ElfW(Nhdr)) <= h->p_memsz;) {
            const ElfW(Nhdr) *n = (const ElfW(Nhdr) *)(const void *)(notes + at);
            size_t descriptor = (at + sizeof *n + n->n_namesz + pad) & ~pad;
            if (descriptor + n->n_descsz > h->p_memsz)
                break;
            if (n->n_type == type && n->n_namesz == owner_size &&
                memcmp(n + 1, owner, owner_size) == 0) {
                *note = (struct pcs_span){notes + descriptor, notes + descriptor + n->n_descsz};
                return true;
            }
            at = (descriptor + n->n_descsz + pad) & ~pad;
        }
    }
    return false;
}

bool pcs_os_module_identity(const struct pcs_module *module, struct pcs_span *identity)
{
    return pcs_elf_note(module, "GNU", NT_GNU_BUILD_ID, identity) &&
           identity->end - identity->start >= 8;
}

const void *pcs_os_module_eh_frame_hdr(const struct pcs_module *module)
{
    const pcs_phdr *header = pcs_elf_header(module, PT_GNU_EH_FRAME, NULL);
    return header ? span_of(module, header).start : NULL;
}

const pcs_dyn *pcs_elf_dynamic(const struct pcs_module *module, long tag, const pcs_dyn *previous)
{
    const pcs_phdr *header = pcs_elf_header(module, PT_DYNAMIC, NULL);
    if (!header)
        return NULL;
    const pcs_dyn *first = (const void *)span_of(module, header).start;
    for (const pcs_dyn *d = previous ? previous + 1 : first; d->d_tag != DT_NULL; d++)
        if (d->d_tag == tag)
            return d;
    return NULL;
}

/* The loader relocates these entries in most modules, but not in all (the vDSO). */
static const void *table(const struct pcs_module *module, long tag)
{
    const pcs_dyn *entry = pcs_elf_dynamic(module, tag, NULL);
    if (!entry)
        return NULL;
    uintptr_t address = entry->d_un.d_ptr;
    return (const void *)(address < module->start ? address + module->bias : address);
}

const char *pcs_elf_dynamic_string(const struct pcs_module *module, const pcs_dyn *entry)
{
    const char *strings = table(module, DT_STRTAB);
    return strings && entry ? strings + entry->d_un.d_val : "";
}

static void *symbol_if_named(const struct pcs_module *module, uint32_t index, const char *name)
{
    const ElfW(Sym) *symbol = (const ElfW(Sym) *)table(module, DT_SYMTAB) + index;
    const char *strings = table(module, DT_STRTAB);
    if (symbol->st_shndx == SHN_UNDEF || strcmp(strings + symbol->st_name, name) != 0)
        return NULL;
    return (void *)(module->bias + symbol->st_value);
}

static void *search_gnu_hash(const struct pcs_module *module, const uint32_t *header,
                             const char *name)
{
    uint32_t hash = 5381;
    for (const char *c = name; *c; c++)
        hash = hash * 33 + (unsigned char)*c;
    const uint32_t *buckets = header + 4 + header[2] * (PCS_WORD / sizeof *header);
    const uint32_t *chains = buckets + header[0];
    uint32_t first = header[0] ? buckets[hash % header[0]] : 0;
    if (!first || first < header[1])
        return NULL;
    for (uint32_t index = first;; index++) {
        uint32_t link = chains[index - header[1]];
        void *found = (link | 1) == (hash | 1) ? symbol_if_named(module, index, name) : NULL;
        if (found || (link & 1))
            return found;
    }
}

void *pcs_os_module_symbol(const struct pcs_module *module, const char *name)
{
    if (!table(module, DT_SYMTAB) || !table(module, DT_STRTAB))
        return NULL;
    const uint32_t *gnu = table(module, DT_GNU_HASH);
    if (gnu)
        return search_gnu_hash(module, gnu, name);
    const uint32_t *sysv = table(module, DT_HASH);
    void *found = NULL;
    for (uint32_t index = 1; sysv && !found && index < sysv[1]; index++)
        found = symbol_if_named(module, index, name);
    return found;
}

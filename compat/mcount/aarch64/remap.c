/* Changes a module's code by preparing a copy of it, and moving the copy over the original.
 *
 * The copy maps the same file, so profilers still know what it is, and pages without an entry stay
 * shared. Unlike a write through /proc/self/mem, this also works under an emulator. */
#include "remap.h"

#include <sys/auxv.h>
#include <sys/mman.h>

/* Older headers lack these. */
#define PROPERTY_SEGMENT 0x6474e553u
#define FEATURE_PROPERTY 0xc0000000u
#define FEATURE_BTI 1u
#define HAS_BTI (1ul << 17)
#define GUARDED 0x10

/* Whether the loader has made the module's code insist on landing pads. */
static bool is_guarded(const struct dl_phdr_info *module)
{
    const size_t header_words = 4;
    for (size_t i = 0; i < module->dlpi_phnum && getauxval(AT_HWCAP2) & HAS_BTI; i++) {
        const ElfW(Phdr) *note = &module->dlpi_phdr[i];
        const uint32_t *words = (const uint32_t *)(module->dlpi_addr + note->p_vaddr);
        size_t count = note->p_memsz / sizeof *words;
        if (note->p_type != PROPERTY_SEGMENT ||
            !pcs_module_holds(module, (uintptr_t)words, note->p_memsz, PF_R))
            continue;
        /* Each property is a type, a size, and data padded to eight bytes. */
        for (size_t at = header_words; at + 2 < count;
             at += 2 + ((size_t)words[at + 1] + 7) / 8 * 2)
            if (words[at] == FEATURE_PROPERTY)
                return words[at + 2] & FEATURE_BTI;
    }
    return false;
}

/* The entries from `first` to `last` lie in the segment. */
static bool remap_segment(const struct pcs_image *image, const ElfW(Phdr) * segment,
                          const struct pcs_switch *first, const struct pcs_switch *last,
                          uint32_t (*instruction)(const struct pcs_switch *entry))
{
    uintptr_t page = pcs_mcount_page_size();
    char *code = (char *)(pcs_entry_site(first) & -page);
    size_t size = ((last->resume + page - 1) & -page) - (uintptr_t)code;
    uintptr_t offset =
        (uintptr_t)code - image->module->dlpi_addr - segment->p_vaddr + segment->p_offset;
    char *copy = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE, image->file, (off_t)offset);
    if (copy == MAP_FAILED)
        return false;
    /* A debugger or a tracer may have changed the code too. */
    for (size_t at = 0; at < size; at += page)
        if (memcmp(copy + at, code + at, page) != 0)
            memcpy(copy + at, code + at, page);
    for (const struct pcs_switch *entry = first; entry <= last; entry++)
        *(uint32_t *)(void *)(copy + (pcs_entry_site(entry) - (uintptr_t)code)) =
            instruction(entry);
    __builtin___clear_cache(copy, copy + size);
    int protection = PROT_READ | PROT_EXEC | (is_guarded(image->module) ? GUARDED : 0);
    if (mprotect(copy, size, protection) != 0 ||
        mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, code) == MAP_FAILED) {
        munmap(copy, size);
        return false;
    }
    __builtin___clear_cache(code, code + size);
    return true;
}

pcslot_status pcs_remap(const struct pcs_image *image, struct pcs_patch *patch,
                        uint32_t (*instruction)(const struct pcs_switch *entry))
{
    const struct dl_phdr_info *module = image->module;
    const struct pcs_switch *end = patch->switches + patch->count;
    const struct pcs_switch *entry = patch->switches + patch->written;
    /* Segments are sorted by address, like the entries. */
    for (size_t i = 0; i < module->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &module->dlpi_phdr[i];
        const struct pcs_switch *first = entry;
        while (segment->p_type == PT_LOAD && entry < end &&
               entry->resume <= module->dlpi_addr + segment->p_vaddr + segment->p_memsz)
            entry++;
        if (entry == first)
            continue;
        /* A copy would lose what other threads write meanwhile. */
        if (segment->p_flags & PF_W)
            return PCSLOT_ERR_UNSUPPORTED;
        if (!remap_segment(image, segment, first, entry - 1, instruction))
            return PCSLOT_ERR_PERMISSION;
        patch->written = (size_t)(entry - patch->switches);
    }
    /* Without it, another thread only runs the nop for a little longer. */
    pcs_mcount_barrier();
    return PCSLOT_OK;
}

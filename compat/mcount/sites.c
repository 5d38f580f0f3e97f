/* Finds a module's patchable entries.
 *
 * The compiler lists them in a section, and only the module's file says where sections are. The
 * list itself is read from memory, where it has been relocated. */
#include "private.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <unistd.h>

static const char section_name[] = "__patchable_function_entries";

static bool read_at(int file, void *buffer, size_t size, uint64_t offset)
{
    return pread(file, buffer, size, (off_t)offset) == (ssize_t)size;
}

static bool file_holds(int file, uint64_t offset, const void *bytes, size_t size)
{
    char buffer[256];
    for (size_t done = 0; done < size; done += sizeof buffer) {
        size_t part = size - done < sizeof buffer ? size - done : sizeof buffer;
        if (!read_at(file, buffer, part, offset + done) ||
            memcmp(buffer, (const char *)bytes + done, part) != 0)
            return false;
    }
    return true;
}

bool pcs_module_holds(const struct dl_phdr_info *module, uintptr_t address, size_t size,
                      unsigned flags)
{
    for (size_t i = 0; i < module->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &module->dlpi_phdr[i];
        uintptr_t offset = address - module->dlpi_addr - segment->p_vaddr;
        if (segment->p_type == PT_LOAD && (segment->p_flags & flags) == flags &&
            offset <= segment->p_memsz && size <= segment->p_memsz - offset)
            return true;
    }
    return false;
}

/* By the program headers and the notes, which hold the build ID. */
static bool is_file_of(const struct dl_phdr_info *module, int file, const ElfW(Ehdr) * header)
{
    if (header->e_phnum != module->dlpi_phnum ||
        !file_holds(file, header->e_phoff, module->dlpi_phdr, header->e_phnum * sizeof(ElfW(Phdr))))
        return false;
    for (size_t i = 0; i < module->dlpi_phnum; i++) {
        const ElfW(Phdr) *note = &module->dlpi_phdr[i];
        uintptr_t address = module->dlpi_addr + note->p_vaddr;
        if (note->p_type == PT_NOTE && pcs_module_holds(module, address, note->p_filesz, PF_R) &&
            !file_holds(file, note->p_offset, (const void *)address, note->p_filesz))
            return false;
    }
    return true;
}

static pcslot_status add_section(const struct dl_phdr_info *module, const ElfW(Shdr) * section,
                                 struct pcs_sites *sites)
{
    uintptr_t list = module->dlpi_addr + section->sh_addr;
    size_t count = section->sh_size / PCS_WORD;
    if (!(section->sh_flags & SHF_ALLOC) || !pcs_module_holds(module, list, section->sh_size, PF_R))
        return PCSLOT_ERR_IO;
    uintptr_t *grown = realloc(sites->at, (sites->count + count + 1) * PCS_WORD);
    if (!grown)
        return PCSLOT_ERR_NO_MEMORY;
    sites->at = grown;
    for (size_t i = 0; i < count; i++) {
        uintptr_t site;
        memcpy(&site, (const char *)list + i * PCS_WORD, PCS_WORD);
        /* The entry of a function that the linker dropped points nowhere. */
        if (pcs_module_holds(module, site, PCS_SITE_SIZE, PF_R | PF_X))
            sites->at[sites->count++] = site;
    }
    return PCSLOT_OK;
}

static pcslot_status read_file(const struct dl_phdr_info *module, int file, struct pcs_sites *sites)
{
    ElfW(Ehdr) header;
    ElfW(Shdr) names;
    ElfW(Shdr) section;
    if (!read_at(file, &header, sizeof header, 0) || !is_file_of(module, file, &header))
        return PCSLOT_ERR_IO;
    if (header.e_shnum &&
        !read_at(file, &names, sizeof names, header.e_shoff + header.e_shstrndx * sizeof names))
        return PCSLOT_ERR_IO;
    pcslot_status status = PCSLOT_OK;
    for (size_t i = 0; i < header.e_shnum && status == PCSLOT_OK; i++) {
        if (!read_at(file, &section, sizeof section, header.e_shoff + i * sizeof section))
            return PCSLOT_ERR_IO;
        if (file_holds(file, names.sh_offset + section.sh_name, section_name, sizeof section_name))
            status = add_section(module, &section, sites);
    }
    return status;
}

static int by_address(const void *left, const void *right)
{
    uintptr_t a = *(const uintptr_t *)left;
    uintptr_t b = *(const uintptr_t *)right;
    return (a > b) - (a < b);
}

pcslot_status pcs_sites_read(const struct dl_phdr_info *module, struct pcs_sites *sites)
{
    *sites = (struct pcs_sites){NULL, 0};
    if (pcs_module_holds(module, getauxval(AT_SYSINFO_EHDR), 1, PF_R))
        return PCSLOT_OK; /* the kernel's module has no file */
    int file =
        open(*module->dlpi_name ? module->dlpi_name : "/proc/self/exe", O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return PCSLOT_ERR_IO;
    pcslot_status status = read_file(module, file, sites);
    close(file);
    if (sites->count)
        qsort(sites->at, sites->count, PCS_WORD, by_address);
    return status;
}

/* Finds a module's patchable entries.
 *
 * The compiler lists them in a section, and only the module's file says where sections are. The
 * list itself is read from memory, where it has been relocated. */
#include "posix.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <unistd.h>

#define MAX_PART_SIZE ((uint64_t)16 << 20) /* far more than 65535 headers or their names */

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
    if (!pcs_sites_reserve(sites, count))
        return PCSLOT_ERR_NO_MEMORY;
    for (size_t i = 0; i < count; i++) {
        uintptr_t site;
        memcpy(&site, (const char *)list + i * PCS_WORD, PCS_WORD);
        /* The entry of a function that the linker dropped points nowhere. */
        if (pcs_module_holds(module, site, PCS_SITE_SIZE, PF_R | PF_X))
            sites->at[sites->count++] = site;
    }
    return PCSLOT_OK;
}

/* A copy of part of the file, with a NUL after it. The caller frees it, also after an error. */
static pcslot_status read_part(int file, uint64_t offset, uint64_t size, void **part)
{
    if (size > MAX_PART_SIZE)
        return PCSLOT_ERR_IO;
    *part = calloc(size + 1, 1);
    return !*part                               ? PCSLOT_ERR_NO_MEMORY
           : read_at(file, *part, size, offset) ? PCSLOT_OK
                                                : PCSLOT_ERR_IO;
}

static pcslot_status add_sections(const struct dl_phdr_info *module, int file,
                                  const ElfW(Ehdr) * header, const ElfW(Shdr) * sections,
                                  struct pcs_sites *sites)
{
    const ElfW(Shdr) *table = &sections[header->e_shstrndx];
    void *names = NULL;
    pcslot_status status = read_part(file, table->sh_offset, table->sh_size, &names);
    for (size_t i = 0; i < header->e_shnum && status == PCSLOT_OK; i++)
        if (sections[i].sh_name < table->sh_size &&
            strcmp((const char *)names + sections[i].sh_name, section_name) == 0)
            status = add_section(module, &sections[i], sites);
    free(names);
    return status;
}

static pcslot_status read_file(const struct dl_phdr_info *module, int file, struct pcs_sites *sites)
{
    ElfW(Ehdr) header;
    if (!read_at(file, &header, sizeof header, 0) || !is_file_of(module, file, &header))
        return PCSLOT_ERR_IO;
    if (header.e_shstrndx >= header.e_shnum)
        return header.e_shnum ? PCSLOT_ERR_IO : PCSLOT_OK;
    void *sections = NULL;
    pcslot_status status =
        read_part(file, header.e_shoff, header.e_shnum * sizeof(ElfW(Shdr)), &sections);
    if (status == PCSLOT_OK)
        status = add_sections(module, file, &header, sections, sites);
    free(sections);
    return status;
}

pcslot_status pcs_sites_read(struct pcs_image *image, struct pcs_sites *sites)
{
    const struct dl_phdr_info *module = image->module;
    *sites = (struct pcs_sites){NULL, 0, image};
    image->file = -1;
    if (pcs_module_holds(module, getauxval(AT_SYSINFO_EHDR), 1, PF_R))
        return PCSLOT_OK; /* the kernel's module has no file */
    image->file =
        open(*module->dlpi_name ? module->dlpi_name : "/proc/self/exe", O_RDONLY | O_CLOEXEC);
    return image->file < 0 ? PCSLOT_ERR_IO : read_file(module, image->file, sites);
}

/* Reads a module's section headers, which are only in its file. */
#include "posix.h"

#include <unistd.h>

#define READ(fd, object, offset) \
    (pread(fd, &(object), sizeof(object), (off_t)(offset)) == sizeof(object))

struct pcs_span pcs_elf_file_eh_frame(const struct pcs_module *module, int fd)
{
    static const char wanted[] = ".eh_frame";
    ElfW(Ehdr) elf;
    ElfW(Shdr) names;
    bool ok = READ(fd, elf, 0) && READ(fd, names, elf.e_shoff + elf.e_shstrndx * sizeof names);
    ElfW(Shdr) section;
    for (size_t i = 0; ok && i < elf.e_shnum && READ(fd, section, elf.e_shoff + i * sizeof section);
         i++) {
        char name[sizeof wanted];
        uintptr_t start = module->bias + section.sh_addr;
        struct pcs_span segment;
        if (READ(fd, name, names.sh_offset + section.sh_name) &&
            memcmp(name, wanted, sizeof name) == 0 &&
            pcs_os_module_segment(module, start, PCS_SEGMENT_ANY, &segment) &&
            section.sh_size <= (uintptr_t)segment.end - start)
            return (struct pcs_span){(const uint8_t *)start,
                                     (const uint8_t *)start + section.sh_size};
    }
    return (struct pcs_span){NULL, NULL};
}

/* Names functions from the symbol tables of the loaded modules' files. dladdr would miss static
 * functions. */
#include "calltrace.h"

#include <fcntl.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

struct symbol {
    uintptr_t start;
    size_t size;
    const char *name; /* in the file, which stays mapped */
};

struct file {
    const char *bytes;
    size_t size;
};

static struct symbol *symbols;
static size_t count;

/* NULL if the range is not inside the file. */
static const void *part(struct file file, uint64_t offset, uint64_t size)
{
    return offset <= file.size && size <= file.size - offset ? file.bytes + offset : NULL;
}

static void add_table(struct file file, const Elf64_Shdr *table, const Elf64_Shdr *strings,
                      uintptr_t base)
{
    const Elf64_Sym *entries = part(file, table->sh_offset, table->sh_size);
    const char *names = part(file, strings->sh_offset, strings->sh_size);
    size_t total = table->sh_size / sizeof *entries;
    if (!entries || !total || !names || !strings->sh_size || names[strings->sh_size - 1])
        return;
    struct symbol *grown = realloc(symbols, (count + total) * sizeof *symbols);
    if (!grown)
        return;
    symbols = grown;
    for (const Elf64_Sym *entry = entries; entry < entries + total; entry++)
        if (ELF64_ST_TYPE(entry->st_info) == STT_FUNC && entry->st_shndx != SHN_UNDEF &&
            entry->st_size && entry->st_name < strings->sh_size)
            symbols[count++] =
                (struct symbol){base + entry->st_value, entry->st_size, names + entry->st_name};
}

static struct file map_file(const char *path)
{
    struct stat status;
    void *bytes = MAP_FAILED;
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd >= 0 && fstat(fd, &status) == 0)
        bytes = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (fd >= 0)
        close(fd);
    return bytes == MAP_FAILED ? (struct file){"", 0}
                               : (struct file){bytes, (size_t)status.st_size};
}

static int add_module(struct dl_phdr_info *module, size_t size, void *data)
{
    (void)size, (void)data;
    struct file file = map_file(*module->dlpi_name ? module->dlpi_name : "/proc/self/exe");
    const Elf64_Ehdr *header = part(file, 0, sizeof *header);
    if (!header || memcmp(header->e_ident, ELFMAG, SELFMAG) != 0)
        return 0;
    const Elf64_Shdr *sections = part(file, header->e_shoff, header->e_shnum * sizeof *sections);
    for (size_t i = 0; sections && i < header->e_shnum; i++) {
        const Elf64_Shdr *table = &sections[i];
        if ((table->sh_type == SHT_SYMTAB || table->sh_type == SHT_DYNSYM) &&
            table->sh_link < header->e_shnum)
            add_table(file, table, &sections[table->sh_link], module->dlpi_addr);
    }
    return 0;
}

static int by_start(const void *left, const void *right)
{
    const struct symbol *a = left;
    const struct symbol *b = right;
    return (a->start > b->start) - (a->start < b->start);
}

static int against_symbol(const void *key, const void *element)
{
    uintptr_t address = *(const uintptr_t *)key;
    const struct symbol *symbol = element;
    return address < symbol->start ? -1 : address - symbol->start >= symbol->size;
}

const char *symbol_name(uintptr_t address)
{
    static bool loaded;
    if (!loaded) {
        loaded = true;
        dl_iterate_phdr(add_module, NULL);
        if (count)
            qsort(symbols, count, sizeof *symbols, by_start);
    }
    const struct symbol *found =
        count ? bsearch(&address, symbols, count, sizeof *symbols, against_symbol) : NULL;
    return found ? found->name : NULL;
}

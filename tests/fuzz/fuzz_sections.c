/* The section headers in a module's file, where libpcslot-mcount looks for patchable entries, and
 * libpcslot for a static program's .eh_frame. The input is the file after its program headers, and
 * also what is in memory. */
#include "fuzz.h"

#include "../compat/mcount/posix/posix.h"
#include "os/posix/posix.h"

#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct input input = {data, size};
    struct {
        ElfW(Ehdr) header;
        ElfW(Phdr) segment;
        uint8_t rest[];
    } *file = calloc(1, sizeof *file + size);
    REQUIRE(file);
    file->header.e_phoff = sizeof file->header;
    file->header.e_phnum = 1;
    file->header.e_shoff = sizeof *file + take(&input, 1);
    file->header.e_shnum = take(&input, 2);
    file->header.e_shstrndx = take(&input, 1);
    memcpy(file->rest, input.data, input.size);
    /* The segment is code too, and its first word is made to point there. */
    file->segment = (ElfW(Phdr)){.p_type = PT_LOAD, .p_flags = PF_R | PF_X, .p_memsz = input.size};
    char path[32];
    int fd = file_of((struct input){(uint8_t *)file, sizeof *file + input.size});
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    if (input.size >= sizeof(void *))
        memcpy(file->rest, &(void *){file->rest}, sizeof(void *));

    struct dl_phdr_info module = {.dlpi_addr = (uintptr_t)file->rest,
                                  .dlpi_name = path,
                                  .dlpi_phdr = &file->segment,
                                  .dlpi_phnum = 1};
    struct pcs_image image = {.module = &module};
    struct pcs_sites sites;
    pcslot_status status = pcs_sites_read(&image, &sites);
    REQUIRE(status == PCSLOT_OK || status == PCSLOT_ERR_IO);
    for (size_t i = 0; i < sites.count; i++)
        REQUIRE(sites.at[i] - module.dlpi_addr <= input.size - PCS_SITE_SIZE);
    close(image.file);
    free(sites.at);

    struct pcs_span found = pcs_elf_file_eh_frame(&(struct pcs_module){.bias = module.dlpi_addr,
                                                                       .headers = &file->segment,
                                                                       .header_count = 1},
                                                  fd);
    REQUIRE(!found.start || (found.start >= file->rest && found.start <= found.end &&
                             found.end <= file->rest + input.size));
    free(file);
    return 0;
}

/* Answers for the dynamic loader, so that an input can be a module's data. */
#include "fuzz.h"

#include <dlfcn.h>
#include <link.h>
#include <sanitizer/asan_interface.h>

static struct image {
    ElfW(Ehdr) header;
    ElfW(Phdr) segments[6];
} * image;

static struct link_map map = {.l_name = "/nonexistent/fuzzed.so"};
static uintptr_t end; /* 0 while it is not loaded */

uintptr_t module_text(void)
{
    if (!image) {
        image = fenced(DATA_OFFSET + MAX_DATA_SIZE);
        map.l_addr = (uintptr_t)image;
        for (size_t at = 0; at < TEXT_SIZE; at += CALL_SIZE)
            memcpy((char *)image + PAGE + at, (uint8_t[]){0xff, 0xd0}, CALL_SIZE);
    }
    return (uintptr_t)image + PAGE;
}

static ElfW(Phdr) segment(uint32_t type, uint32_t flags, size_t start, size_t size)
{
    return (ElfW(Phdr)){.p_type = type, .p_flags = flags, .p_vaddr = start, .p_memsz = size};
}

void load_module(struct input data, struct module_parts parts)
{
    char *place = (char *)module_text() + TEXT_SIZE;
    size_t size = data.size < MAX_DATA_SIZE ? data.size : MAX_DATA_SIZE;
    ASAN_POISON_MEMORY_REGION(place, MAX_DATA_SIZE);
    ASAN_UNPOISON_MEMORY_REGION(place, size);
    memcpy(place, data.data, size);
    *image = (struct image){
        {.e_ident = ELFMAG, .e_phoff = sizeof image->header, .e_phnum = COUNT(image->segments)},
        {segment(PT_LOAD, PF_R, 0, PAGE), segment(PT_LOAD, PF_R | PF_X, PAGE, TEXT_SIZE),
         segment(PT_LOAD, PF_R, DATA_OFFSET, size),
         segment(PT_NOTE, PF_R, DATA_OFFSET + parts.notes, parts.notes_size),
         segment(PT_DYNAMIC, PF_R, DATA_OFFSET + parts.dynamic, parts.dynamic_size),
         segment(PT_GNU_EH_FRAME, PF_R, DATA_OFFSET + parts.eh_frame_hdr, 0)}};
    image->segments[3].p_align = parts.note_alignment;
    end = (uintptr_t)place + size;
}

void unload_module(void)
{
    end = 0;
}

int __real__dl_find_object(void *address, struct dl_find_object *found);
int __wrap__dl_find_object(void *address, struct dl_find_object *found);
int __wrap__dl_find_object(void *address, struct dl_find_object *found)
{
    if ((uintptr_t)address < (uintptr_t)image || (uintptr_t)address >= end)
        return __real__dl_find_object(address, found);
    *found = (struct dl_find_object){
        .dlfo_map_start = image, .dlfo_map_end = (void *)end, .dlfo_link_map = &map};
    return 0;
}

typedef int (*visit_fn)(struct dl_phdr_info *info, size_t size, void *data);
int __real_dl_iterate_phdr(visit_fn visit, void *data);
int __wrap_dl_iterate_phdr(visit_fn visit, void *data);
int __wrap_dl_iterate_phdr(visit_fn visit, void *data)
{
    if (!end)
        return __real_dl_iterate_phdr(visit, data);
    struct dl_phdr_info info = {.dlpi_addr = map.l_addr,
                                .dlpi_name = map.l_name,
                                .dlpi_phdr = image->segments,
                                .dlpi_phnum = COUNT(image->segments)};
    return visit(&info, sizeof info, data);
}

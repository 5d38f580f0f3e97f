/* The readers of libmcount's machine code, for both processors.
 *
 * The input says how far every function reaches around an address in it, and then is the code. The
 * module's data holds two empty lists. */
#include "fuzz.h"

#include "../compat/uftrace/uftrace.h"
#include "dwarf/eh_frame.h"

#include <sanitizer/asan_interface.h>

#define CODE_OFFSET 512 /* from the start of the mapping */
#define LISTS_OFFSET (2 * PAGE)

void read_aarch64_code(const struct pcs_module *module);

static size_t before, after;

pcslot_status __wrap_pcs_fde_find(const struct pcs_module *module, uintptr_t address,
                                  struct pcs_fde *fde);
pcslot_status __wrap_pcs_fde_find(const struct pcs_module *module, uintptr_t address,
                                  struct pcs_fde *fde)
{
    (void)module;
    *fde = (struct pcs_fde){.start = address - before, .length = before + after};
    return after ? PCSLOT_OK : PCSLOT_ERR_NO_UNWIND_INFO;
}

static void check_image(const struct uftrace_image *image, uintptr_t *lists)
{
    REQUIRE(image->trampoline_count <= UFTRACE_MAX_TRAMPOLINES);
    for (size_t i = 0; i < image->trampoline_count; i++)
        REQUIRE(uftrace_span_has(&image->text, image->trampolines[i]));
    REQUIRE(image->stub_count <= UFTRACE_MAX_STUBS);
    for (size_t i = 0; i < image->stub_count; i++)
        REQUIRE(image->stubs[i].start >= image->text.start &&
                image->stubs[i].end <= image->text.end);
    if (!image->snapshots)
        return;
    REQUIRE(image->snapshots == (void *)&lists[0] || image->snapshots == (void *)&lists[2]);
    REQUIRE(image->entry_size >= UFTRACE_MIN_ENTRY_SIZE &&
            image->entry_size <= UFTRACE_MAX_ENTRY_SIZE && image->entry_size % PCS_WORD == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static uint8_t *pages;
    if (!pages)
        pages = fenced(LISTS_OFFSET + PAGE);
    struct input input = {data, size};
    before = take(&input, 1);
    after = take(&input, 1);
    size_t length = input.size < PAGE ? input.size : PAGE;
    uint8_t *code = pages + CODE_OFFSET;
    uintptr_t *lists = (uintptr_t *)(void *)(pages + LISTS_OFFSET);
    ASAN_POISON_MEMORY_REGION(pages, LISTS_OFFSET + PAGE);
    ASAN_UNPOISON_MEMORY_REGION(code, length);
    ASAN_UNPOISON_MEMORY_REGION(lists, 4 * PCS_WORD);
    memcpy(code, input.data, length);
    for (size_t i = 0; i < 4; i++)
        lists[i] = (uintptr_t)&lists[i / 2 * 2];

    void (*const readers[])(const struct pcs_module *) = {pcs_uftrace_read_code, read_aarch64_code};
    for (size_t i = 0; i < COUNT(readers); i++) {
        pcs_uftrace = (struct uftrace_image){.text = {code, code + length},
                                             .data = {(uint8_t *)lists, (uint8_t *)(lists + 4)}};
        readers[i](&(struct pcs_module){0});
        check_image(&pcs_uftrace, lists);
    }
    return 0;
}

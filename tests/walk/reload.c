/* Loads two libraries in turn at the same address, and then puts generated code there. */
#include "jit.h"

#include <dlfcn.h>

static uintptr_t expected_size, return_address;
static pcslot_frame_kind expected_kind;

static void walk(void)
{
    pcslot_iter iter;
    const pcslot_frame *frame;
    void *pcs[3];
    CHECK_OK(pcslot_iter_init(&iter, NULL));
    CHECK_OK(pcslot_iter_next(&iter, &frame));
    CHECK_OK(pcslot_iter_next(&iter, &frame));
    CHECK(!return_address || frame->pc == return_address);
    return_address = frame->pc;
    CHECK(frame->kind == expected_kind && frame->caller_sp - frame->sp == expected_size);
    CHECK(pcslot_backtrace(pcs, 3) == 3 && (uintptr_t)pcs[2] == *frame->return_slot);
    CHECK_STATUS(finish(&iter), PCSLOT_END);
}

static void generate_in_its_place(void)
{
    uintptr_t start = return_address - numbered_body.return_offset;
    void *page = (void *)(start & -4096ul);
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE;
    CHECK(mmap(page, 4096, PROT_READ | PROT_WRITE, flags, -1, 0) == page);
    emit(&numbered_body, start);
    CHECK(mprotect(page, 4096, PROT_READ | PROT_EXEC) == 0);
    add_range(start, numbered_body.size, NULL);
    expected_kind = PCSLOT_FRAME_GENERATED;
    expected_size = 16;
    ((void (*)(void (*)(void)))start)(walk);
}

int main(int argc, char **argv)
{
    CHECK(argc == 3);
    for (int round = 0; round < 6; round++) {
        void *library = dlopen(argv[1 + round % 2], RTLD_NOW);
        CHECK(library);
        expected_size = round % 2 ? 64 : 32;
        for (int warm = 0; warm < 2; warm++)
            ((void (*)(void (*)(void)))dlsym(library, "call_back"))(walk);
        dlclose(library);
    }
    generate_in_its_place();
    puts("fresh");
    return 0;
}

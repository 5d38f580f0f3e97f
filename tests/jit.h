/* An arena for the bodies of code.h. It is writable where it runs, as qemu-user does not notice
 * code that is written through a second mapping. */
#ifndef TESTS_JIT_H
#define TESTS_JIT_H

#include "code.h"

#include <sys/mman.h>
#include <unistd.h>

#define ARENA_SIZE ((size_t)1 << 20)

static inline uintptr_t at(size_t offset)
{
    static void *arena;
    if (!arena) {
        arena = mmap(NULL, ARENA_SIZE, PROT_READ | PROT_WRITE | PROT_EXEC,
                     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        CHECK(arena != MAP_FAILED);
        memset(arena, POISON, ARENA_SIZE);
    }
    return (uintptr_t)arena + offset;
}

static inline char *writable(uintptr_t address)
{
    return (char *)address;
}

static inline void write_code(uintptr_t start, const void *bytes, size_t size)
{
    flush_code(memcpy((void *)start, bytes, size), size);
}

static inline void poison(uintptr_t start, size_t size)
{
    flush_code(memset((void *)start, POISON, size), size);
}

static inline pcslot_code_info code_at(uintptr_t start, size_t length, const pcslot_layout *layout)
{
    pcslot_code_info info = {sizeof info, start, length, "body", NULL, layout, 0};
    return info;
}

static inline pcslot_code_info info_of(pcslot_code code)
{
    pcslot_code_info info = code_at(0, 0, NULL);
    CHECK_OK(pcslot_code_get(code, &info));
    return info;
}

static inline pcslot_code add_range(uintptr_t start, size_t length, const pcslot_layout *layout)
{
    pcslot_code code = 0;
    pcslot_code_info info = code_at(start, length, layout);
    CHECK_OK(pcslot_code_add(&info, &code));
    return code;
}

static inline body_fn emit(const struct body *body, uintptr_t start)
{
    write_code(start, body->bytes, body->size);
    return (body_fn)start;
}

static inline pcslot_code install(const struct body *body, size_t offset,
                                  const pcslot_layout *layout)
{
    emit(body, at(offset));
    return add_range(at(offset), body->size, layout);
}

static inline __attribute__((always_inline)) long run(pcslot_code code, callee_fn callee,
                                                      void *data)
{
    long result = ((body_fn)info_of(code).start)(callee, data);
    NO_TAIL_CALL();
    return result;
}

/* Moves the bytes, and poisons the old copy. */
static inline void move_bytes(uintptr_t from, uintptr_t to, size_t size)
{
    char copy[256];
    memcpy(copy, (void *)from, size);
    poison(from, size);
    write_code(to, copy, size);
}

/* Steps to the next generated frame. */
static inline const pcslot_frame *next_generated(pcslot_iter *iter)
{
    const pcslot_frame *frame;
    do
        CHECK_OK(pcslot_iter_next(iter, &frame));
    while (!frame->code);
    return frame;
}

/* Runs a walk to whatever ends it. */
static inline pcslot_status finish(pcslot_iter *iter)
{
    const pcslot_frame *frame;
    pcslot_status status;
    while ((status = pcslot_iter_next(iter, &frame)) == PCSLOT_OK)
        continue;
    return status;
}

static inline pcslot_status eh_frame_layout(const unsigned char *blob, size_t size,
                                            pcslot_layout **layout)
{
    /* The blob is written for code that lies 4096 bytes after its start field. */
    unsigned char copy[256];
    int32_t distance = 4096;
    memcpy(copy, blob, size);
    memcpy(copy + EH_FRAME_START_FIELD, &distance, sizeof distance);
    pcslot_layout_desc desc;
    memset(&desc, 0, sizeof desc);
    desc.size = sizeof desc;
    desc.kind = PCSLOT_LAYOUT_EH_FRAME;
    desc.eh_frame = copy;
    desc.eh_frame_size = size;
    desc.eh_frame_base = (uintptr_t)copy + EH_FRAME_START_FIELD + 4096;
    return pcslot_layout_create(&desc, layout);
}

static inline pcslot_layout_desc fixed_desc(void)
{
    static const pcslot_saved_register kept = {KEPT_REGISTER, FIXED_KEPT_OFFSET};
    pcslot_layout_desc desc;
    memset(&desc, 0, sizeof desc);
    desc.size = sizeof desc;
    desc.kind = PCSLOT_LAYOUT_FIXED_SIZE;
    desc.flags = PCSLOT_LAYOUT_INTERRUPTIBLE;
    desc.frame_size = FIXED_FRAME_SIZE;
    desc.saved = &kept;
    desc.saved_count = 1;
    desc.edges = fixed_edges;
    desc.edge_count = COUNT(fixed_edges);
    describe_fixed_slot(&desc);
    return desc;
}

static inline pcslot_layout *fixed_layout(void)
{
    pcslot_layout_desc desc = fixed_desc();
    pcslot_layout *layout = NULL;
    CHECK_OK(pcslot_layout_create(&desc, &layout));
    return layout;
}

#endif

/* Scraps of generated code for tests. The arena is mapped twice, to write and to run. */
#ifndef TESTS_JIT_H
#define TESTS_JIT_H

#include "check.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define ARENA_SIZE ((size_t)1 << 20)

/* Each body calls its first argument with the second, and returns the result plus one. */
typedef long (*callee_fn)(void *data);
typedef long (*body_fn)(callee_fn callee, void *data);

struct body {
    const char *bytes;
    size_t size;
    size_t return_offset;
};

#define CALL_ARGUMENT "\x48\x89\xf8\x48\x89\xf7\xff\xd0" /* rax = rdi; rdi = rsi; call *rax */
#define ADD_ONE "\x48\xff\xc0"
#define BODY(before, after)                                                 \
    {                                                                       \
        before CALL_ARGUMENT after, sizeof(before CALL_ARGUMENT after) - 1, \
            sizeof(before CALL_ARGUMENT) - 1                                \
    }

/* push rbp; mov rbp, rsp ... pop rbp; ret */
static const struct body chain_body = BODY("\x55\x48\x89\xe5", ADD_ONE "\x5d\xc3");
/* push rbx; mov ebx, 7; sub rsp, 16 ... add rsp, 16; pop rbx; ret */
static const struct body fixed_body =
    BODY("\x53\xbb\x07\x00\x00\x00\x48\x83\xec\x10", ADD_ONE "\x48\x83\xc4\x10\x5b\xc3");
#define FIXED_FRAME_SIZE 32

struct arena {
    char *writable;
    uintptr_t start;
};

static inline struct arena *arena(void)
{
    static struct arena one;
    if (!one.start) {
        int fd = memfd_create("code", 0);
        CHECK(fd >= 0 && ftruncate(fd, ARENA_SIZE) == 0);
        one.writable = (char *)mmap(NULL, ARENA_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
        one.start = (uintptr_t)mmap(NULL, ARENA_SIZE, PROT_READ | PROT_EXEC, MAP_SHARED, fd, 0);
        close(fd);
        memset(one.writable, 0xcc, ARENA_SIZE);
    }
    return &one;
}

static inline uintptr_t at(size_t offset)
{
    return arena()->start + offset;
}

static inline char *writable(uintptr_t address)
{
    return arena()->writable + (address - arena()->start);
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
    memcpy(writable(start), body->bytes, body->size);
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
    memcpy(copy, writable(from), size);
    memset(writable(from), 0xcc, size);
    memcpy(writable(to), copy, size);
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

/* .eh_frame for fixed_body, as an assembler would write it, with a pc-relative start. */
#define EH_FRAME_START_FIELD 32
static const unsigned char fixed_eh_frame[] = {
    /* The CIE: "zR", factors 1 and -8, pcrel|sdata4; the CFA is rsp + 8, the pc at CFA - 8. */
    20, 0, 0, 0, 0, 0, 0, 0, 1, 'z', 'R', 0, 1, 0x78, 16, 1, 0x1b, 0x0c, 7, 8, 0x90, 1, 0, 0,
    /* The FDE. */
    28, 0, 0, 0, 28, 0, 0, 0, 0, 0, 0, 0, 27, 0, 0, 0, 0, //
    0x41, 0x0e, 16, 0x83, 2,                              /* after push rbx */
    0x49, 0x0e, 32,                                       /* after sub */
    0x4f, 0x0e, 16,                                       /* after add */
    0x41, 0x0e, 8, 0xc3,                                  /* after pop */
    0, 0, 0, 0};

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

static inline pcslot_layout *fixed_layout(void)
{
    static const pcslot_saved_register rbx = {PCSLOT_X86_64_RBX, -16};
    static const pcslot_edge edges[] = {
        {0, 1, 8, 0}, {1, 10, 16, 1 << 3}, {25, 26, 16, 1 << 3}, {26, 27, 8, 0}};
    pcslot_layout_desc desc;
    memset(&desc, 0, sizeof desc);
    desc.size = sizeof desc;
    desc.kind = PCSLOT_LAYOUT_FIXED_SIZE;
    desc.flags = PCSLOT_LAYOUT_INTERRUPTIBLE;
    desc.frame_size = FIXED_FRAME_SIZE;
    desc.saved = &rbx;
    desc.saved_count = 1;
    desc.edges = edges;
    desc.edge_count = COUNT(edges);
    pcslot_layout *layout = NULL;
    CHECK_OK(pcslot_layout_create(&desc, &layout));
    return layout;
}

#endif

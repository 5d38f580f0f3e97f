/* The library's main job, from its installed headers alone: generated code moves while the return
 * addresses that point into it are hooked. It is C and C++. */
#ifndef PACKAGE_COLLECTOR_H
#define PACKAGE_COLLECTOR_H

#include "../check.h"

#include <string.h>
#include <sys/mman.h>

#define SPACE 65536

/* A function with a frame pointer, which calls its argument. */
#ifdef __aarch64__
static const uint32_t body[] = {0xa9bf7bfd, 0x910003fd, 0xd63f0000, 0xa8c17bfd, 0xd65f03c0};
#else
static const uint8_t body[] = {0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3};
#endif

static char *code;
static int reports[PCSLOT_PENDING]; /* by reason */

static inline char *generate(void)
{
    char *start =
        (char *)mmap(NULL, SPACE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(start != MAP_FAILED);
    memcpy(start, body, sizeof body);
    __builtin___clear_cache(start, start + sizeof body);
    CHECK(mprotect(start, SPACE, PROT_READ | PROT_EXEC) == 0);
    return start;
}

static inline pcslot_code add_code(void)
{
    pcslot_code handle;
    pcslot_code_info info;
    memset(&info, 0, sizeof info);
    info.size = sizeof info;
    code = generate();
    info.start = (uintptr_t)code;
    info.length = sizeof body;
    info.name = "generated";
    CHECK_OK(pcslot_code_add(&info, &handle));
    return handle;
}

static inline int call_through_code(int (*function)(void))
{
    return ((int (*)(int (*)(void)))code)(function);
}

static inline void on_return(pcslot_return *ret, void *data)
{
    (void)data;
    CHECK(ret->caller - (uintptr_t)code < sizeof body);
    reports[ret->reason]++;
}

/* Hooks the innermost return into generated code. */
static inline void hook_return_to_code(void)
{
    pcslot_iter iter;
    const pcslot_frame *frame;
    CHECK_OK(pcslot_iter_init(&iter, NULL));
    do
        CHECK_OK(pcslot_iter_next(&iter, &frame));
    while (!frame->code);
    CHECK_OK(pcslot_hook_return(frame->slot, on_return, NULL));
}

static inline uintptr_t forward(const pcslot_frame *frame, void *to)
{
    CHECK(frame->flags & PCSLOT_FRAME_HOOKED);
    return (uintptr_t)to;
}

/* Any return to the old place faults. */
static inline void collect(void)
{
    char *to = generate();
    CHECK_OK(pcslot_relocate(NULL, forward, to, NULL));
    CHECK(mprotect(code, SPACE, PROT_NONE) == 0);
    code = to;
}

#endif

/* A program of named scenarios. It runs the one that its argument names, and prints "ok". */
#ifndef TESTS_SCENARIO_H
#define TESTS_SCENARIO_H

#include "jit.h"

struct scenario {
    const char *name;
    void (*run)(void);
};

#define SCENARIO(name) \
    {                  \
#name, name    \
    }

static inline int run_scenario(const struct scenario *all, size_t count, int argc, char **argv)
{
    for (size_t i = 0; argc == 2 && i < count; i++) {
        if (strcmp(all[i].name, argv[1]) == 0) {
            all[i].run();
            return puts("ok") < 0;
        }
    }
    CHECK(argc == 1);
    for (size_t i = 0; i < count; i++)
        puts(all[i].name);
    return 0;
}

/* Keeps its second argument in rbx and on the stack across the call, and returns the sum of both:
 * push rbp; mov rbp, rsp; push rbx; push rsi; mov rbx, rsi ... lea rax, [rbx]; add rax,
 * [rsp] ... */
static const struct body holding_body =
    BODY("\x55\x48\x89\xe5\x53\x56\x48\x89\xf3", "\x48\x8d\x03\x48\x03\x04\x24\x5e\x5b\x5d\xc3");

static inline pcslot_code install_holding_body(size_t offset)
{
    static const pcslot_saved_register rbx = {PCSLOT_X86_64_RBX, -24};
    pcslot_layout_desc desc;
    memset(&desc, 0, sizeof desc);
    desc.size = sizeof desc;
    desc.saved = &rbx;
    desc.saved_count = 1;
    pcslot_layout *layout = NULL;
    CHECK_OK(pcslot_layout_create(&desc, &layout));
    pcslot_code code = install(&holding_body, offset, layout);
    pcslot_layout_release(layout);
    return code;
}

/* What a precise collector does to a frame of that body: it adds one to both copies. */
static inline void update_held(const pcslot_frame *frame)
{
    pcslot_roots roots;
    roots.size = sizeof roots;
    CHECK_OK(pcslot_frame_roots(frame, &roots));
    CHECK(roots.offset == holding_body.return_offset && roots.spill_high - roots.spill_low == 1);
    ++*roots.spill_low;
    ++*pcslot_frame_register(frame, PCSLOT_X86_64_RBX);
}

#endif

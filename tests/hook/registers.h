/* Hooks in each mode, with a callback that dirties every register. registers_NAME.c checks what
 * survives, with the help of registers_NAME.S. */
#ifndef TESTS_HOOK_REGISTERS_H
#define TESTS_HOOK_REGISTERS_H

#include "check.h"

#include <errno.h>

/* Changes each saved register, and what is expected of it. */
static void replace_all(pcslot_return *ret, void *data);
/* Makes a round trip. Without `all`, only results need survive in the vector registers. */
static void try(void (*hook)(uintptr_t *slot), bool all, int wanted_calls);

/* Shared with the assembly. */
int calls;
void round_trip(void (*hook)(uintptr_t *slot), int early);
void dirty_vectors(void);
void dirty_general(pcslot_return *ret, void *data);
void hook_generally(uintptr_t *slot);
pcslot_hook general_hook = {
    .size = sizeof general_hook, .on_return = dirty_general, .flags = PCSLOT_HOOK_GENERAL_ONLY};

static void dirty(pcslot_return *ret, void *data)
{
    errno = EDOM;
    dirty_vectors();
    dirty_general(ret, data);
}

static void hook_plainly(uintptr_t *slot)
{
    CHECK_OK(pcslot_hook_return(slot, dirty, NULL));
}

static void hook_keeping_all(uintptr_t *slot)
{
    pcslot_hook hook = {.size = sizeof hook, .on_return = dirty, .flags = PCSLOT_HOOK_KEEP_ALL};
    CHECK_OK(pcslot_hook_slot(slot, &hook));
}

static void hook_by_walking(uintptr_t *slot)
{
    pcslot_hook hook = {.size = sizeof hook, .on_return = dirty, .flags = PCSLOT_HOOK_TIMED};
    pcslot_iter iter;
    const pcslot_frame *frame;
    CHECK_OK(pcslot_iter_init(&iter, NULL));
    do
        CHECK_OK(pcslot_iter_next(&iter, &frame));
    while (frame->return_slot != slot);
    CHECK_OK(pcslot_hook_frame(frame, &hook));
}

static void hook_in_two_modes(uintptr_t *slot)
{
    hook_keeping_all(slot);
    hook_generally(slot);
}

static void randomise(void *memory, size_t size)
{
    static uint64_t seed;
    for (unsigned char *byte = memory; size--; byte++) {
        seed = seed * 6364136223846793005u + 1442695040888963407u;
        *byte = (unsigned char)(seed >> 56);
    }
}

static void hook_to_replace(uintptr_t *slot)
{
    pcslot_hook hook = {sizeof hook, replace_all, NULL, 0, {0, 0}, PCSLOT_HOOK_KEEP_ALL};
    CHECK_OK(pcslot_hook_slot(slot, &hook));
}

/* Leaves a hook on the slot as a longjmp would, so that the next one takes the slow path. */
static void leave_dead_hook(uintptr_t *slot)
{
    uintptr_t caller = *slot;
    hook_plainly(slot);
    *slot = caller;
}

static void try_each_mode(void)
{
    try(hook_generally, true, 1);
    try(leave_dead_hook, true, 0);
    try(hook_generally, true, 2);
    try(hook_plainly, false, 1);
    try(hook_keeping_all, true, 1);
    try(hook_by_walking, true, 1);
    try(hook_in_two_modes, true, 2);
    try(hook_to_replace, true, 1);
}

#endif

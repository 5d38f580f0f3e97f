/* Each mode keeps the registers that it promises, through a callback that dirties them all. */
#include "widths.h"

#include <errno.h>
#include <stdbool.h>
#include <string.h>

struct state {
    uint64_t general[16];
    uint64_t flags, unused[7];
    uint64_t masks[8];
    unsigned char vectors[32][64];
};

#define ARITHMETIC_FLAGS 0x8d5u

/* Shared with registers.S. */
struct state given, found, junk;
int width, calls;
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

static size_t vector_bytes(void)
{
    return width == PCS_SSE ? 16 : width == PCS_AVX ? 32 : 64;
}

static unsigned vector_count(void)
{
    return width >= PCS_AVX512 ? 32 : 16;
}

static void randomise(void *memory, size_t size)
{
    static uint64_t seed;
    for (unsigned char *byte = memory; size--; byte++) {
        seed = seed * 6364136223846793005u + 1442695040888963407u;
        *byte = (unsigned char)(seed >> 56);
    }
}

static void replace_all(pcslot_return *ret, void *data)
{
    for (unsigned i = 0; i < 16; i++) {
        uintptr_t *saved = pcslot_return_register(ret, i);
        CHECK((saved != NULL) == (i < 12 && i != 3 && i != 6 && i != 7));
        CHECK(!saved || *saved == given.general[i]);
        if (saved)
            *saved = ++given.general[i];
    }
    for (unsigned i = 0; i < vector_count(); i++) {
        void *saved = pcslot_return_vector(ret, i);
        CHECK(saved && memcmp(saved, given.vectors[i], vector_bytes()) == 0);
        randomise(given.vectors[i], vector_bytes());
        memcpy(saved, given.vectors[i], vector_bytes());
    }
    CHECK(!pcslot_return_vector(ret, vector_count()));
    dirty(ret, data);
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

/* The upper parts of the first 16 vectors are zero but for one byte, or none, or are all random:
 * the library loads only the lower parts if it can. */
static void choose_state(unsigned round)
{
    randomise(&given, sizeof given);
    randomise(&junk, sizeof junk);
    given.flags &= ARITHMETIC_FLAGS;
    junk.flags = ~given.flags & ARITHMETIC_FLAGS;
    for (int i = 0; i < 16 && round < 100; i++)
        memset(given.vectors[i] + 16, 0, 48);
    if (round < 96)
        given.vectors[round / 6][16 + round % 6 * 8] = 1;
}

static void try(void (*hook)(uintptr_t *slot), bool all, int wanted_calls)
{
    calls = 0;
    errno = ERANGE;
    round_trip(hook, hook == hook_generally);
    CHECK(errno == ERANGE && calls == wanted_calls);
    for (int i = 0; i < 16; i++)
        CHECK(i == PCSLOT_X86_64_RSP || found.general[i] == given.general[i]);
    CHECK((found.flags & ARITHMETIC_FLAGS) == given.flags);
    for (unsigned i = 0; i < (all ? vector_count() : 2); i++)
        CHECK(memcmp(found.vectors[i], given.vectors[i], vector_bytes()) == 0);
    for (int i = 0; all && width >= PCS_AVX512 && i < 8; i++)
        CHECK(memcmp(&found.masks[i], &given.masks[i], width == PCS_AVX512BW ? 8 : 2) == 0);
}

static void test(int new_width)
{
    width = new_width;
    for (unsigned round = 0; round < 120; round++) {
        choose_state(round);
        try(hook_generally, true, 1);
        try(leave_dead_hook, true, 0);
        try(hook_generally, true, 2);
        try(hook_plainly, false, 1);
        try(hook_keeping_all, true, 1);
        try(hook_by_walking, true, 1);
        try(hook_in_two_modes, true, 2);
        try(hook_to_replace, true, 1);
    }
}

int main(void)
{
    at_each_width(test);
    puts("ok");
}

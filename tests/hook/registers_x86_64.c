/* Each mode keeps the registers that it promises, through a callback that dirties them all. */
#include "registers.h"
#include "widths.h"

#include <errno.h>
#include <stdbool.h>
#include <string.h>

/* Shared with registers_x86_64.S. */
struct state given, found, junk;
int width;

static size_t vector_bytes(void)
{
    return width == PCS_SSE ? 16 : width == PCS_AVX ? 32 : 64;
}

static unsigned vector_count(void)
{
    return width >= PCS_AVX512 ? 32 : 16;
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
        try_each_mode();
    }
}

int main(void)
{
    at_each_width(test);
    puts("ok");
}

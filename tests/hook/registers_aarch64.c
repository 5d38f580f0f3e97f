/* Each mode keeps the registers that it promises, at each vector length. */
#include "registers.h"

#include <string.h>
#include <sys/auxv.h>
#include <sys/prctl.h>

#define MAX_WIDTH 256
#define PREDICATES 17 /* with the first-fault register */
#define FLAGS 0xf0000000u

/* Vectors and predicates are packed at the current length. */
struct state {
    uint64_t general[32];
    uint64_t flags, unused;
    unsigned char predicates[PREDICATES * MAX_WIDTH / 8];
    unsigned char vectors[32 * MAX_WIDTH];
};

/* Shared with registers_aarch64.S. */
struct state given, found, junk;
int sve;

static size_t width = 16;

static void replace_all(pcslot_return *ret, void *data)
{
    for (unsigned i = 0; i < 32; i++) {
        uintptr_t *saved = pcslot_return_register(ret, i);
        CHECK((saved != NULL) == (i <= PCSLOT_AARCH64_X18));
        CHECK(!saved || *saved == given.general[i]);
        if (saved)
            *saved = ++given.general[i];

        unsigned char *wanted = given.vectors + i * width;
        void *vector = pcslot_return_vector(ret, i);
        CHECK(vector && memcmp(vector, wanted, width) == 0);
        randomise(wanted, width);
        memcpy(vector, wanted, width);
    }
    CHECK(!pcslot_return_vector(ret, 32) && !pcslot_return_x87(ret, 0));
    dirty(ret, data);
}

/* Only a run of ones from the lowest bit may be written to the first-fault register. */
static void choose_state(struct state *state, size_t faultless)
{
    randomise(state, sizeof *state);
    state->flags &= FLAGS;
    unsigned char *first_fault = state->predicates + (PREDICATES - 1) * width / 8;
    memset(first_fault, 0, width / 8);
    memset(first_fault, 0xff, faultless);
}

/* A function of the vector or the SVE calling convention keeps most vector registers for its
 * caller, so every mode must keep them all. */
static void try(void (*hook)(uintptr_t *slot), bool all, int wanted_calls)
{
    (void)all;
    calls = 0;
    errno = ERANGE;
    round_trip(hook, hook == hook_generally);
    CHECK(errno == ERANGE && calls == wanted_calls);
    for (int i = 0; i < PCSLOT_AARCH64_LR; i++)
        CHECK(found.general[i] == given.general[i]);
    CHECK(found.flags == given.flags);
    CHECK(memcmp(found.vectors, given.vectors, 32 * width) == 0);
    CHECK(!sve || memcmp(found.predicates, given.predicates, PREDICATES * width / 8) == 0);
}

static void test(void)
{
    for (int round = 0; round < 20; round++) {
        choose_state(&given, 1);
        choose_state(&junk, 2);
        junk.flags = ~given.flags & FLAGS;
        try_each_mode();
    }
    fprintf(stderr, "tested %s registers of %zu bytes\n", sve ? "SVE" : "SIMD", width);
}

int main(void)
{
    sve = (getauxval(AT_HWCAP) & HWCAP_SVE) != 0;
    if (!sve)
        test();
    for (int wish = 16; sve && wish <= MAX_WIDTH; wish *= 2) {
        int granted = prctl(PR_SVE_SET_VL, wish);
        CHECK(granted > 0);
        width = (size_t)(granted & PR_SVE_VL_LEN_MASK);
        test();
    }
    puts("ok");
}

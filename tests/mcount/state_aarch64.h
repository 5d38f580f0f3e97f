/* For registers.c: the registers, as registers_aarch64.S stores them. */
#include <sys/prctl.h>

#define ARITHMETIC_FLAGS 0xf0000000u

/* With SVE, the 32 vectors and 17 predicates are packed at the current length. */
struct state {
    uint64_t general[32];
    uint64_t flags, unused;
    unsigned char predicates[17 * 32];
    unsigned char vectors[32 * 256];
};

int sve;
static size_t width = 16;

void through_mcount(void), through_patch(void), through_generated(void);
static void (*const stubs[])(void) = {through_mcount, through_patch, through_generated};

static void find_width(void)
{
    int length = prctl(PR_SVE_GET_VL);
    sve = length > 0;
    if (sve)
        width = (size_t)(length & PR_SVE_VL_LEN_MASK);
}

/* The last predicate is the first-fault register, which takes only a run of ones. */
static void make_valid(struct state *state, size_t variant)
{
    state->flags &= ARITHMETIC_FLAGS;
    for (size_t i = 0; i < width / 8; i++)
        state->predicates[2 * width + i] = i < variant ? 0xff : 0;
}

static void compare(const struct state *found, const struct state *given)
{
    CHECK(memcmp(found->general, given->general, PCSLOT_AARCH64_LR * sizeof(uint64_t)) == 0);
    CHECK(found->flags == given->flags && memcmp(found->vectors, given->vectors, 32 * width) == 0);
    CHECK(!sve || memcmp(found->predicates, given->predicates, 17 * width / 8) == 0);
}

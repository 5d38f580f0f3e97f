/* For registers.c: the registers, as registers_x86_64.S and registers_win64.S store them. */
#include "hook/state_x86_64.h"

int width;

void through_mcount(void), through_fentry(void), through_patch(void), through_generated(void);
static void (*const stubs[])(void) = {
#ifndef _WIN32
    through_mcount,
#endif
    through_fentry, through_patch, through_generated};

static void find_width(void)
{
    width = widest_vectors();
#ifdef _WIN32
    width = width != PCS_SSE ? PCS_AVX : PCS_SSE;
#endif
}

static void make_valid(struct state *state, size_t variant)
{
    (void)variant;
    state->flags &= ARITHMETIC_FLAGS;
}

static void compare(const struct state *found, const struct state *given)
{
    for (int i = 0; i < 16; i++)
        CHECK(i == PCSLOT_X86_64_RSP || found->general[i] == given->general[i]);
    CHECK((found->flags & ARITHMETIC_FLAGS) == given->flags);
    CHECK(width < PCS_AVX512BW || memcmp(found->masks, given->masks, sizeof given->masks) == 0);
    for (int i = 0; i < (width >= PCS_AVX512 ? 32 : 16); i++)
        CHECK(memcmp(found->vectors[i], given->vectors[i], 16 << (width > 2 ? 2 : width)) == 0);
}

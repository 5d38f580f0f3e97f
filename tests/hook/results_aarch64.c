/* Results and the floating-point state, as compiled code sees them. Build it with SVE for those. */
#include "check.h"

#include <fenv.h>

static uint32_t mode;
static bool replacing;
static int calls;
static volatile double half = 0.5, zero;

/* Overwrites the registers for results, raises an exception, and changes the rounding. */
static void dirty(pcslot_return *ret, void *data)
{
    (void)data;
    __asm__ volatile(".irp n, 0,1,2,3,4,5,6,7\nmovi v\\n\\().16b, 0x55\n.endr"
                     :
                     :
                     : "v0", "v1", "v2", "v3", "v4", "v5", "v6", "v7");
#ifdef __ARM_FEATURE_SVE
    __asm__ volatile("pfalse p0.b" : : : "p0");
#endif
    CHECK(1 / zero > 1);
    fesetround(FE_UPWARD);
    if (replacing)
        *(double *)pcslot_return_vector(ret, 3) = 5;
    calls++;
}

#define HOOK()                                                                       \
    do {                                                                             \
        pcslot_hook hook = {.size = sizeof hook, .on_return = dirty, .flags = mode}; \
        CHECK_OK(mode ? pcslot_hook_slot(OWN_SLOT(), &hook)                          \
                      : pcslot_hook_return(OWN_SLOT(), dirty, NULL));                \
    } while (0)

struct doubles {
    double each[4];
};

static NOINLINE struct doubles four_doubles(void)
{
    HOOK();
    return (struct doubles){{half, -half, 3 * half, 4 * half}};
}

static volatile long double third = 1.0L / 3;

struct quads {
    long double each[4];
};

static NOINLINE struct quads four_quads(void)
{
    HOOK();
    return (struct quads){{third, -third, -third, third}};
}

#ifdef __ARM_FEATURE_SVE
#include <arm_sve.h>

static volatile int64_t step = 3;

static NOINLINE svint64x4_t four_vectors(void)
{
    HOOK();
    return svcreate4_s64(svindex_s64(0, step), svindex_s64(1, step), svindex_s64(2, step),
                         svindex_s64(3, step));
}

static NOINLINE svbool_t predicate(void)
{
    HOOK();
    return svwhilelt_b8_s64(0, step);
}

static void test_scalable_results(void)
{
    svint64x4_t all = four_vectors();
    svbool_t each = svptrue_b64();
    CHECK(!svptest_any(each, svcmpne(each, svget4(all, 0), svindex_s64(0, step))));
    CHECK(!svptest_any(each, svcmpne(each, svget4(all, 3), svindex_s64(3, step))));
    CHECK(svcntp_b8(svptrue_b8(), predicate()) == 3 && calls == 2);
}
#else
static void test_scalable_results(void)
{
}
#endif

static void test_results(void)
{
    fenv_t before;
    fenv_t after;
    fegetenv(&before);
    calls = 0;
    replacing = false;
    test_scalable_results();
    calls = 0;
    struct quads quads = four_quads();
    CHECK(quads.each[0] == third && quads.each[1] == -third && quads.each[3] == third);
    for (int round = 0; round < 2; round++) {
        replacing = round;
        struct doubles got = four_doubles();
        CHECK(got.each[0] == 0.5 && got.each[1] == -0.5 && got.each[2] == 1.5);
        CHECK(got.each[3] == (replacing ? 5 : 2));
    }
    fegetenv(&after);
    CHECK(calls == 3 && before.__fpcr == after.__fpcr && before.__fpsr == after.__fpsr);
}

int main(void)
{
    for (mode = 0; mode <= PCSLOT_HOOK_KEEP_ALL; mode++) {
        fesetenv(FE_DFL_ENV);
        test_results();
        feraiseexcept(FE_UNDERFLOW | FE_INVALID);
        fesetround(FE_DOWNWARD);
        test_results();
    }
    puts("ok");
}

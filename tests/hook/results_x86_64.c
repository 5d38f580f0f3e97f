/* Floating-point results and state, as compiled code sees them, with traps masked and unmasked. */
#include "widths.h"

#include <complex.h>
#include <fenv.h>
#include <string.h>

static volatile long double third = 1.0L / 3, zero;
static volatile double sse_zero;
static uint32_t mode;
static unsigned x87_results;
static int replacing, calls;

/* Uses the whole x87 stack, raises exceptions in both units, and changes their modes. */
static void dirty(pcslot_return *ret, void *data)
{
    (void)data;
    long double sum;
    __asm__ volatile(".rept 8; fld1; .endr; .rept 7; faddp; .endr"
                     : "=t"(sum)
                     :
                     : "st(1)", "st(2)", "st(3)", "st(4)", "st(5)", "st(6)", "st(7)");
    CHECK(sum == 8 && third / zero > 1 && 1 / sse_zero > 1);
    fesetround(FE_UPWARD);
    CHECK(!pcslot_return_x87(ret, x87_results));
    for (unsigned i = 0; i < x87_results; i++) {
        long double *saved = pcslot_return_x87(ret, i);
        CHECK(saved && *saved == (i ? -third : third));
        if (replacing)
            *saved = 5 + i;
    }
    if (replacing && !x87_results)
        *(double *)pcslot_return_vector(ret, 0) = 5;
    calls++;
}

#define HOOK(results)                                                                \
    do {                                                                             \
        pcslot_hook hook = {.size = sizeof hook, .on_return = dirty, .flags = mode}; \
        x87_results = (results);                                                     \
        CHECK_OK(mode ? pcslot_hook_slot(OWN_SLOT(), &hook)                          \
                      : pcslot_hook_return(OWN_SLOT(), dirty, NULL));                \
    } while (0)

static NOINLINE long double real(void)
{
    HOOK(1);
    return third;
}

static NOINLINE long double complex both_parts(void)
{
    HOOK(2);
    long double complex result;
    __real__ result = third;
    __imag__ result = -third;
    return result;
}

struct pair {
    double first, second;
};
static volatile double half = 0.5;

static NOINLINE struct pair two_doubles(void)
{
    HOOK(0);
    return (struct pair){half, -half};
}

static NOINLINE void unhooked(void)
{
    HOOK(0);
    CHECK_OK(pcslot_unhook_slot(OWN_SLOT(), NULL));
}

static void round_up(pcslot_return *ret, void *data)
{
    (void)ret;
    (void)data;
    fesetround(FE_UPWARD);
}

static NOINLINE void only_mode_changed(void)
{
    CHECK_OK(pcslot_hook_return(OWN_SLOT(), round_up, NULL));
}

static void test_results(void)
{
    fenv_t before;
    fenv_t after;
    fegetenv(&before);
    calls = replacing = 0;
    unhooked();
    for (; replacing < 2; replacing++) {
        CHECK(real() == (replacing ? 5 : third));
        long double complex z = both_parts();
        CHECK(creall(z) == (replacing ? 5 : third) && cimagl(z) == (replacing ? 6 : -third));
        struct pair pair = two_doubles();
        CHECK(pair.first == (replacing ? 5 : half) && pair.second == -half);
    }
    only_mode_changed();
    fegetenv(&after);
    const unsigned top_and_exceptions = 0x38ff;
    CHECK(calls == 7 && before.__mxcsr == after.__mxcsr && after.__tags == 0xffff);
    CHECK(before.__control_word == after.__control_word);
    CHECK(((before.__status_word ^ after.__status_word) & top_and_exceptions) == 0);
}

static void test(int width)
{
    (void)width;
    for (mode = 0; mode <= PCSLOT_HOOK_KEEP_ALL; mode++) {
        fesetenv(FE_DFL_ENV);
        test_results();
        feraiseexcept(FE_UNDERFLOW | FE_INVALID);
        fesetround(FE_DOWNWARD);
        test_results();
        fesetenv(FE_DFL_ENV);
        feenableexcept(FE_ALL_EXCEPT);
        test_results();
        fesetenv(FE_DFL_ENV);
    }
}

int main(void)
{
    at_each_width(test);
    puts("ok");
}

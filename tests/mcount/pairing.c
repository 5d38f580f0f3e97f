/* At a patched entry, every ret goes where the matching call said, so a processor predicts it. */
#include "counter.h"
#include "step.h"

static uintptr_t predictions[256];
static size_t depth;
static bool called, returned;
static int returns, misses;

static bool predict(ucontext_t *context)
{
    const unsigned char *pc = pc_of(context);
    if (called) {
        CHECK(depth < COUNT(predictions));
        predictions[depth++] = *(const uintptr_t *)context_words(context)[CONTEXT_SP];
    }
    if (returned) {
        returns++;
        misses += !depth || predictions[--depth] != (uintptr_t)pc;
    }
    while (*pc == 0x3e || *pc == 0x67 || *pc == 0xf2 || *pc == 0xf3 || (*pc & 0xf0) == 0x40)
        pc++;
    called = pc[0] == 0xe8 || (pc[0] == 0xff && (pc[1] >> 3 & 7) == 2);
    returned = pc[0] == 0xc3;
    return true;
}

static NOINLINE int count_misses(void)
{
    returns = misses = 0;
    START_STEPPING();
    long result = fib(4);
    STOP_STEPPING();
    CHECK(result == 3 && returns >= 9);
    return misses;
}

static int decline(pcslot_mcount_entry *entry)
{
    (void)entry;
    return 0;
}

int main(void)
{
    step_with(predict);
    trace_everything(0);
    CHECK(fib(1) == 1 && counted(1, 1));        /* the first call blocks signals */
    CHECK(count_misses() > 0 && counted(9, 9)); /* a slot's first hook is not paired */
    depth = 0;
    CHECK(count_misses() == 0 && depth == 0 && counted(9, 9));
    counter.at_entry = decline;
    CHECK(count_misses() == 0 && depth == 0 && counted(9, 0));
    pcslot_mcount_switch_all(0);
    CHECK(count_misses() == 0 && depth == 0 && counted(0, 0));
    puts("ok");
}

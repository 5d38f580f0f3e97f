/* A signal at every instruction of a traced call gets a whole walk, and may make traced calls. */
#include "counter.h"
#include "step.h"

static volatile bool done;
static int steps;
static uintptr_t *outer_slot;

static bool walk_and_call(ucontext_t *context)
{
    pcslot_iter iter;
    const pcslot_frame *frame;
    bool passed = false;
    pcslot_status status = pcslot_iter_init_context(&iter, context, NULL);
    while (status == PCSLOT_OK && (status = pcslot_iter_next(&iter, &frame)) == PCSLOT_OK)
        passed |= frame->return_slot == outer_slot;
    CHECK_STATUS(status, PCSLOT_END);
    CHECK(passed);

    int entries = counter.entries;
    int returns = counter.exits[PCSLOT_RETURNED];
    CHECK(fib(1) == 1);
    CHECK(counter.entries - entries == counter.exits[PCSLOT_RETURNED] - returns);
    counter.entries = entries;
    counter.exits[PCSLOT_RETURNED] = returns;
    steps++;
    return !done;
}

static NOINLINE void step_through(void)
{
    outer_slot = OWN_SLOT();
    step_with(walk_and_call);
    START_STEPPING();
    long result = plain(one);
    done = true;
    CHECK(result == 2);
}

int main(void)
{
    trace_everything(0);
    CHECK(plain(one) == 2 && counted(1, 1));
    step_through();
    CHECK(steps > 200 && counted(1, 1));
    puts("ok");
}

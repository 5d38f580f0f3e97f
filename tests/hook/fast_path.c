/* Hooking a slot again, and firing the hook, takes no locked instruction and no system call. On
 * aarch64 the slot is found by a walk, and written by one compare-and-swap. */
#include "step.h"

static volatile bool finished;
static unsigned steps, slow;

static bool inspect(ucontext_t *context)
{
    slow += is_slow_instruction(pc_of(context));
    steps++;
    return !finished;
}

static void ignore(pcslot_return *ret, void *data)
{
    (void)ret;
    (void)data;
}

static NOINLINE void hooked(uint32_t flags)
{
    pcslot_hook hook = {.size = sizeof hook, .on_return = ignore, .flags = flags};
    CHECK_OK(flags ? pcslot_hook_slot(OWN_SLOT(), &hook)
                   : pcslot_hook_return(OWN_SLOT(), ignore, NULL));
}

static NOINLINE unsigned slow_instructions(uint32_t flags)
{
    if (HAS_LINK_REGISTER && flags)
        hooked(flags); /* warms the walk from this call */
    steps = slow = 0;
    finished = false;
    START_STEPPING();
    hooked(flags);
    finished = true;
    NO_TAIL_CALL();
    fprintf(stderr, "flags %u: %u instructions, %u slow\n", flags, steps, slow);
    CHECK(steps > 50);
    return slow;
}

int main(void)
{
    step_with(inspect);
    CHECK(slow_instructions(0) > HAS_LINK_REGISTER);
    CHECK(slow_instructions(0) == HAS_LINK_REGISTER);
    CHECK(slow_instructions(PCSLOT_HOOK_KEEP_ALL | PCSLOT_HOOK_TIMED) == HAS_LINK_REGISTER);
    CHECK(slow_instructions(PCSLOT_HOOK_GENERAL_ONLY) == HAS_LINK_REGISTER);
    puts("ok");
}

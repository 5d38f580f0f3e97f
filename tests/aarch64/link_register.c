/* Interrupts each function of subjects.c at each instruction, and there reads, rewrites, redirects
 * or hooks its return address, wherever that is. Prints where it has been. */
#include "step.h"
#include "two_exits.h"

extern const callee_fn subjects[];

enum action {
    READ,
    REWRITE,
    REDIRECT,
    HOOK,
    HOOK_AND_REWRITE,
    HOOK_AND_UNHOOK,
    ACTIONS
};

static enum action action;
static callee_fn subject;
static int steps_to_go, hooks, reports[PCSLOT_PENDING];
static bool entered, acted;
static uintptr_t original_pc;
static bool seen[2][2]; /* by whether it was in the register, and signed */

static void count(pcslot_return *ret, void *caller_sp)
{
    CHECK(ret->slot + 1 == caller_sp && ret->caller == stripped(ret->caller));
    reports[ret->reason]++;
}

static void read_slot(ucontext_t *context)
{
    pcslot_iter iter;
    uintptr_t pc = 0;
    CHECK_OK(pcslot_iter_init_context(&iter, context, NULL));
    const pcslot_frame *frame = frame_at(&iter, first_exit);
    CHECK_OK(pcslot_frame_get_pc(frame, &pc));
    CHECK(pc == frame->pc && stripped(*frame->slot) == pc);
    seen[frame->slot == &context_words(context)[CONTEXT_LR]][*frame->slot != pc] = true;
    void *pcs[16];
    int found = 0;
    for (int i = pcslot_backtrace(pcs, COUNT(pcs)); i--;)
        found += pcs[i] == first_exit;
    CHECK(found == 1);
}

static void hook_all(ucontext_t *context)
{
    pcslot_iter iter;
    const pcslot_frame *frame;
    CHECK_OK(pcslot_iter_init_context(&iter, context, NULL));
    while (pcslot_iter_next(&iter, &frame) == PCSLOT_OK && frame->pc != (uintptr_t)first_exit) {
        pcslot_hook hook = {
            .size = sizeof hook, .on_return = count, .data = (void *)frame->caller_sp};
        CHECK_OK(pcslot_hook_frame(frame, &hook));
        hooks++;
    }
    CHECK(hooks && frame->pc == (uintptr_t)first_exit && frame->flags & PCSLOT_FRAME_HOOKED);
}

static void act(ucontext_t *context)
{
    pcslot_iter iter;
    read_slot(context);
    if (action >= HOOK)
        hook_all(context);
    CHECK_OK(pcslot_iter_init_context(&iter, context, NULL));
    if (action == REWRITE || action == HOOK_AND_REWRITE)
        CHECK_OK(pcslot_frame_set_pc(frame_at(&iter, first_exit), (uintptr_t)second_exit));
    if (action == REDIRECT)
        CHECK_OK(pcslot_frame_redirect(frame_at(&iter, first_exit), (uintptr_t)second_exit,
                                       &original_pc));
    if (action == HOOK_AND_UNHOOK)
        CHECK_OK(pcslot_unhook_stack(&iter, count));
}

static bool step(ucontext_t *context)
{
    entered |= (uintptr_t)pc_of(context) == (uintptr_t)subject;
    if ((const char *)pc_of(context) == first_exit)
        return false;
    acted = entered && steps_to_go-- == 0;
    if (acted)
        act(context);
    return !acted;
}

/* False if the subject has fewer instructions. */
static bool try_at(int instruction)
{
    steps_to_go = instruction;
    entered = acted = false;
    hooks = reports[PCSLOT_RETURNED] = reports[PCSLOT_UNHOOKED] = 0;
    original_pc = 0;
    START_STEPPING();
    long result = two_exits(subject, NULL);
    bool moved = acted && (action == REWRITE || action == REDIRECT || action == HOOK_AND_REWRITE);
    CHECK(result == 42 + (moved ? BY_SECOND_EXIT : 0));
    CHECK(reports[action == HOOK_AND_UNHOOK ? PCSLOT_UNHOOKED : PCSLOT_RETURNED] == hooks);
    CHECK(original_pc == (acted && action == REDIRECT ? (uintptr_t)first_exit : 0));
    return acted;
}

/* One signature in 128 is all zeros, and cannot be seen. Another sp gives another signature. */
static NOINLINE void read_deeper(size_t words)
{
    volatile uintptr_t room[words];
    room[0] = 0;
    action = READ;
    for (size_t i = 0; (subject = subjects[i]); i++)
        for (int instruction = 0; try_at(instruction);)
            instruction++;
    CHECK(!room[0]);
}

int main(void)
{
    step_with(step);
    for (size_t i = 0; (subject = subjects[i]); i++) {
        for (action = 0; action < ACTIONS; action++) {
            int instruction = 0;
            while (try_at(instruction))
                instruction++;
            CHECK(instruction > 3);
        }
    }
    for (size_t words = 2; words <= 10; words += 2)
        read_deeper(words);
    CHECK(seen[true][false] && seen[false][false] + seen[false][true]);
    puts(seen[true][true] ? "signed in the register" : "never signed");
}

/* A signal at every instruction of hooking, unhooking, the trampoline and a redirection.
 *
 * At each step the walk must be right. Then, for each thing that a handler might do, a forked copy
 * does it there and runs on to the end, where the outcome must fit the status that it got. */
#include "generated.h"
#include "step.h"
#include "words.h"

#include <execinfo.h>
#include <setjmp.h>
#include <sys/wait.h>
#include <unistd.h>
#include <unwind.h>

enum action {
    RELOCATE,
    HOOK_ALL,
    UNHOOK_ALL,
    HOOK_DEAD_SLOT, /* as a traced handler does whose frames lie there */
    ACTIONS
};

/* A copy's exit status. */
enum outcome {
    DONE = 10,
    BUSY
};

static pcslot_code code; /* moves to the next place */
static int home;
static uintptr_t *slot, *key, *dead_slot, original_pc, outer_pc;
static struct ticket tickets[4], added[32];
static size_t used, added_count;
static bool redirects, is_copy, moved, unhooked;
static enum outcome outcome;
static unsigned steps, outcomes[ACTIONS][2];
static unsigned actions, chances;
static bool thrifty;

static void check_walk(ucontext_t *context)
{
    pcslot_iter iter;
    const pcslot_frame *frame;
    CHECK_OK(pcslot_iter_init_context(&iter, context, NULL));
    frame = first_generated(&iter);
    CHECK(frame->pc == place(0) + AFTER_CALL && (HAS_LINK_REGISTER || frame->slot == slot));
    CHECK(frame->fp == (uintptr_t)(key + 1));
    CHECK_OK(pcslot_iter_next(&iter, &frame));
    CHECK(!outer_pc || frame->pc == outer_pc);
    outer_pc = frame->pc;
    hooked_in(&iter);

    /* glibc takes the same pc and sp twice for a loop, and stops. */
    if (pcslot_is_trampoline((uintptr_t)pc_of(context)) && pcslot_is_trampoline(*slot))
        return;
    /* It also stops in a PLT that has no unwind information. */
    if (HAS_LINK_REGISTER && !_Unwind_FindEnclosingFunction((char *)pc_of(context) + 1))
        return;
    void *pcs[64];
    int count = backtrace(pcs, COUNT(pcs));
    CHECK((uintptr_t)pcs[count - 1] == place(0) + AFTER_CALL); /* where libgcc's knowledge ends */
}

static pcslot_status relocate(pcslot_iter *iter)
{
    pcslot_reloc *reloc;
    CHECK_OK(pcslot_reloc_begin(&reloc));
    pcslot_reloc_move(reloc, code, place(home + 1));
    pcslot_reloc_add_stack(reloc, iter, NULL, NULL);
    pcslot_status status = pcslot_reloc_prepare(reloc);
    moved = status == PCSLOT_OK;
    return moved ? pcslot_reloc_commit(reloc) : status;
}

static pcslot_status hook_all(pcslot_iter *iter)
{
    const pcslot_frame *frame;
    pcslot_status status = PCSLOT_OK;
    while (pcslot_iter_next(iter, &frame) == PCSLOT_OK && !frame->code) {
        pcslot_hook hook = {.size = sizeof hook, .on_return = punch, .data = &added[added_count]};
        status = pcslot_hook_frame(frame, &hook);
        CHECK(status == PCSLOT_OK || status == PCSLOT_ERR_BUSY);
        added_count += status == PCSLOT_OK;
    }
    return status;
}

static pcslot_status act(enum action action, ucontext_t *context)
{
    pcslot_iter iter;
    CHECK_OK(pcslot_iter_init_context(&iter, context, NULL));
    if (action == RELOCATE)
        return relocate(&iter);
    if (action == HOOK_ALL)
        return hook_all(&iter);
    if (action == UNHOOK_ALL) {
        unhooked = true;
        return pcslot_unhook_stack(&iter, NULL);
    }
    *dead_slot = WORD_CODE + 1;
    hook_word(dead_slot, &added[added_count++]);
    return unhook_word(dead_slot);
}

/* On aarch64, the last instruction of a redirection has the caller's address nowhere. */
static bool is_leaving_detour(ucontext_t *context)
{
    static const unsigned char *only;
    pcslot_iter iter;
    const pcslot_frame *frame;
    if (!HAS_LINK_REGISTER || !redirects)
        return false;
    CHECK_OK(pcslot_iter_init_context(&iter, context, NULL));
    pcslot_status status = pcslot_iter_next(&iter, &frame);
    if (status == PCSLOT_OK)
        return false;
    CHECK_STATUS(status, PCSLOT_ERR_BUSY);
    CHECK(!only || only == pc_of(context));
    only = pc_of(context);
    return true;
}

static bool step(ucontext_t *context)
{
    if ((uintptr_t)pc_of(context) - place(0) < 4096)
        return false;
    steps++;
    if (is_leaving_detour(context))
        return true;
    check_walk(context);
    /* That deep, it is in a walk of its own, which is long and changes nothing. */
    uintptr_t depth = (uintptr_t)slot - context_words(context)[CONTEXT_SP];
    bool walks = (HAS_LINK_REGISTER || !(actions & 1u << RELOCATE)) && depth > sizeof(pcslot_iter);
    if (walks && steps % 32)
        return true;
    for (enum action action = 0; action < ACTIONS; action++) {
        if (!(actions & 1u << action) || (thrifty && ++chances % 7))
            continue;
        pid_t pid = _Fork();
        if (!pid) {
            is_copy = true;
            alarm(60);
            pcslot_status status = act(action, context);
            CHECK(status == PCSLOT_OK || status == PCSLOT_ERR_BUSY);
            outcome = status == PCSLOT_OK ? DONE : BUSY;
            return false;
        }
        int status = 0;
        CHECK(waitpid(pid, &status, 0) == pid);
        if (status != DONE << 8 && status != BUSY << 8) {
            fprintf(stderr, "action %d at step %u, pc %p: status %#x\n", action, steps,
                    (const void *)pc_of(context), status);
            _Exit(1);
        }
        outcomes[action][WEXITSTATUS(status) - DONE]++;
    }
    return true;
}

static void hook_in_mode(uint32_t flags)
{
    pcslot_hook hook = {sizeof hook, punch, &tickets[used++], 0, {0, 0}, flags};
    CHECK_OK(pcslot_hook_slot(slot, &hook));
}

static void redirect(uintptr_t target)
{
    pcslot_iter iter;
    CHECK_OK(pcslot_iter_init(&iter, NULL));
    CHECK_OK(pcslot_frame_redirect(first_generated(&iter), target, &original_pc));
    redirects = true;
}

static void one_hook(void)
{
    START_STEPPING();
    CHECK_OK(pcslot_hook_return(slot, punch, &tickets[used++]));
}

static void two_hooks(void)
{
    hook_in_mode(PCSLOT_HOOK_KEEP_ALL | PCSLOT_HOOK_TIMED);
    START_STEPPING();
    hook_in_mode(PCSLOT_HOOK_GENERAL_ONLY);
}

static void over_dead_hook(void)
{
    uintptr_t caller = *slot;
    hook_in_mode(0);
    *slot = caller;
    one_hook();
}

static void unhooking(void)
{
    hook_in_mode(0);
    hook_in_mode(0);
    START_STEPPING();
    pcslot_status status = pcslot_unhook_slot(slot, punch);
    CHECK(status == PCSLOT_OK || (unhooked && status == PCSLOT_ERR_NOT_FOUND));
}

static void redirection(void)
{
    redirect(place(home) + OTHER_EXIT);
    START_STEPPING();
}

static void redirection_below_hook(void)
{
    hook_in_mode(PCSLOT_HOOK_GENERAL_ONLY);
    redirection();
}

static void abandoning(void)
{
    static uintptr_t word;
    dead_slot = &word;
    word = WORD_CODE + 1;
    hook_word(dead_slot, &tickets[used++]);
    hook_word(dead_slot, &tickets[used++]);
    START_STEPPING();
    CHECK_OK(pcslot_hooks_abandon(dead_slot, sizeof word));
}

static jmp_buf landing;

static void jump(void)
{
    longjmp(landing, 1);
}

/* The library's own frames lie in the range. */
static void abandoning_own_stack(void)
{
    if (!setjmp(landing))
        descend(tickets, used = 2, jump);
    char *high;
    READ_SP(high);
    START_STEPPING();
    CHECK_OK(pcslot_hooks_abandon(high - 128, 128));
}

static void (*scenario)(void);

static NOINLINE void callee(void)
{
    slot = OWN_SLOT();
    key = key_of(slot);
    scenario();
    NO_TAIL_CALL();
}

/* The last ticket must get `reason`. */
static NOINLINE void run(const char *name, void (*function)(void), unsigned wanted,
                         pcslot_return_reason reason)
{
    scenario = function;
    actions = wanted;
    memset(tickets, 0, sizeof tickets);
    memset(outcomes, 0, sizeof outcomes);
    used = steps = 0;
    outer_pc = 0;
    redirects = false;
    int result = run_at(0, callee);
    CHECK(result == home + moved + (redirects ? BY_OTHER_EXIT : 0));
    CHECK(!redirects || original_pc == place(home ? 0 : moved) + AFTER_CALL);
    for (size_t i = 0; i < used; i++)
        CHECK(tickets[i].reports == 1);
    CHECK(!used || unhooked || tickets[used - 1].reason == reason);
    for (size_t i = 0; i < added_count; i++)
        CHECK(added[i].reports == 1 &&
              (added[i].reason != PCSLOT_ABANDONED || reason == PCSLOT_ABANDONED));
    if (is_copy)
        _exit((int)outcome);
    fprintf(stderr, "%s: %u steps, busy at %u\n", name, steps, outcomes[RELOCATE][1]);
    for (enum action action = 0; action < ACTIONS; action++)
        CHECK(!(actions & 1u << action) || outcomes[action][0] > (thrifty ? 1u : 10u));
    CHECK(!(actions & 1u << RELOCATE) || outcomes[RELOCATE][1] > 0);
}

#define RUN(function, actions, reason) run(#function, function, actions, reason)

int main(void)
{
    const unsigned usual = 1u << RELOCATE | 1u << HOOK_ALL | 1u << UNHOOK_ALL;
    void *pc;
    backtrace(&pc, 1); /* loads libgcc */
    thrifty = !natively("six in seven trials: the emulator forks slowly");
    generate();
    give_words_frames();
    code = add_code(0);
    step_with(step);
    RUN(one_hook, usual, PCSLOT_RETURNED); /* makes the table */
    RUN(one_hook, usual, PCSLOT_RETURNED);
    RUN(two_hooks, usual, PCSLOT_RETURNED);
    RUN(over_dead_hook, usual, PCSLOT_RETURNED);
    RUN(unhooking, usual, PCSLOT_UNHOOKED);
    RUN(redirection, usual, PCSLOT_RETURNED);
    RUN(redirection_below_hook, usual, PCSLOT_RETURNED);
    RUN(abandoning, 1u << HOOK_DEAD_SLOT, PCSLOT_ABANDONED);
    RUN(abandoning_own_stack, 1u << HOOK_ALL, PCSLOT_ABANDONED);
    code = add_code(home = 2); /* only the target moves */
    RUN(redirection, 1u << RELOCATE, PCSLOT_RETURNED);
    puts("ok");
}

/* The iterator: its starts, its errors, its batch calls, and what it says of hooked frames. */
#include "functions.h"
#include "jit.h"
#include "step.h"
#include "tracer.h"

#include <criterion/criterion.h>
#include <ucontext.h>

/* The C library's own: this program has libunwind's under the usual name. */
int libc_backtrace(void **pcs, int max) __asm__("__backtrace");

static NOINLINE void compare_batches(int depth)
{
    if (depth) {
        compare_batches(depth - 1);
        NO_TAIL_CALL();
        return;
    }
    void *theirs[128], *ours[128];
    uintptr_t *slots[128], *resumed[128];
    size_t count, first, rest;
    pcslot_iter iter;
    int n = pcslot_backtrace(ours, 128);
    cr_assert(n > 40 && libc_backtrace(theirs, 128) == n);
    CHECK_STATUS(pcslot_backtrace_slots(slots, 128, &count), PCSLOT_END);
    CHECK_OK(pcslot_iter_init(&iter, NULL));
    CHECK_OK(pcslot_iter_slots(&iter, resumed, 7, &first));
    CHECK_STATUS(pcslot_iter_slots(&iter, resumed + 7, 121, &rest), PCSLOT_END);
    cr_assert(count == (size_t)n && first == 7 && first + rest == count && !slots[0] &&
              !resumed[0]);
    for (int i = 1; i < n; i++)
        cr_assert(ours[i] == theirs[i] && stripped(*slots[i]) == (uintptr_t)ours[i] &&
                  resumed[i] == slots[i]);
    for (int max = 0; max < 4; max++) {
        ours[max] = NULL;
        cr_assert(pcslot_backtrace(ours, max) == max && !ours[max]);
    }
}

Test(walk, the_batch_calls_agree_with_backtrace)
{
    compare_batches(40);
    compare_batches(40);
}

static ucontext_t parked, home;
static uintptr_t fiber_caller;

static NOINLINE void park(void)
{
    fiber_caller = (uintptr_t)__builtin_return_address(0);
    pcslot_iter iter;
    CHECK_OK(pcslot_iter_init(&iter, NULL));
    CHECK_STATUS(finish(&iter), PCSLOT_END);
    swapcontext(&parked, &home);
    NO_TAIL_CALL();
}

static void fiber(void)
{
    park();
    NO_TAIL_CALL();
}

static void expect_parked_fiber(pcslot_iter *iter, const uintptr_t *pc)
{
    const pcslot_frame *frame;
    do /* past a sanitizer's wrapper */
        CHECK_OK(pcslot_iter_next(iter, &frame));
    while (frame->slot != pc && frame->pc != fiber_caller);
    cr_assert(frame->slot == pc && frame->flags == 0);
    while (frame->pc != fiber_caller)
        CHECK_OK(pcslot_iter_next(iter, &frame));
    CHECK_OK(pcslot_iter_next(iter, &frame));
    cr_assert_eq(frame->caller_sp, 0);
    CHECK_STATUS(pcslot_iter_next(iter, &frame), PCSLOT_END);
}

Test(walk, starts_from_a_context_or_from_registers)
{
    static char stack[1 << 17];
    getcontext(&parked);
    parked.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    makecontext(&parked, fiber, 0);
    swapcontext(&home, &parked);

    const uintptr_t *saved = context_words(&parked);
    pcslot_walk_options options = {.size = sizeof options, .flags = PCSLOT_WALK_AT_CALL};
    pcslot_iter iter;
    CHECK_OK(pcslot_iter_init_context(&iter, &parked, &options));
    expect_parked_fiber(&iter, &saved[CONTEXT_RETURN]);
    pcslot_registers registers = {.size = sizeof registers,
                                  .pc = saved[CONTEXT_RETURN],
                                  .sp = saved[CONTEXT_SP],
                                  .fp = saved[CONTEXT_FP]};
    CHECK_OK(pcslot_iter_init_registers(&iter, &registers, &options));
    expect_parked_fiber(&iter, &registers.pc);
}

static void change_a_register(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)info;
    pcslot_iter iter;
    const pcslot_frame *frame;
    CHECK_OK(pcslot_iter_init_context(&iter, context, NULL));
    CHECK_OK(pcslot_iter_next(&iter, &frame));
    CHECK(frame->flags == PCSLOT_FRAME_INTERRUPTED);
    *pcslot_frame_register(frame, SCRATCH_REGISTER) += 1;
    CHECK_OK(pcslot_frame_set_pc(frame, frame->pc + ILLEGAL_SIZE));
    CHECK_OK(pcslot_iter_next(&iter, &frame));
    CHECK(!pcslot_frame_register(frame, SCRATCH_REGISTER));
    CHECK_STATUS(finish(&iter), PCSLOT_END);
}

Test(walk, an_interrupted_frame_has_all_registers_and_its_pc_can_be_set)
{
    on_signal(SIGILL, change_a_register, 0);
    register long scratch __asm__(SCRATCH_NAME) = 41;
    __asm__ volatile(ILLEGAL : "+r"(scratch));
    long value = scratch;
    cr_assert_eq(value, 42);
}

static NOINLINE void walk_hooked(pcslot_status expected)
{
    uintptr_t caller = *OWN_SLOT();
    toy_hook(OWN_SLOT());
    pcslot_iter iter;
    const pcslot_frame *frame;
    void *pcs[2] = {0};
    CHECK_OK(pcslot_iter_init(&iter, NULL));
    CHECK_OK(pcslot_iter_next(&iter, &frame));
    CHECK_STATUS(pcslot_iter_next(&iter, &frame), expected);
    cr_assert_eq(pcslot_backtrace(pcs, 2), expected == PCSLOT_OK ? 2 : 1);
    if (expected != PCSLOT_OK) {
        cr_assert_eq(pcslot_iter_error_pc(&iter), (uintptr_t)toy_trampoline);
        CHECK_STATUS(pcslot_iter_next(&iter, &frame), expected);
        CHECK_STATUS(pcslot_frame_set_pc(frame, 1), PCSLOT_ERR_INVALID);
        return;
    }
    uintptr_t pc = 0;
    CHECK_OK(pcslot_frame_get_pc(frame, &pc));
    cr_assert(frame->pc == caller && pc == caller && (uintptr_t)pcs[1] == caller);
    cr_assert(frame->slot == OWN_SLOT() && frame->resolved_slot == &toy.stash);
    cr_assert(frame->flags == PCSLOT_FRAME_HOOKED && strcmp(frame->hooked_by, "toy") == 0);
    CHECK_STATUS(finish(&iter), PCSLOT_END);
}

Test(walk, a_trampoline_is_resolved_or_else_a_named_error)
{
    walk_hooked(PCSLOT_ERR_UNKNOWN_TRAMPOLINE);
    toy_add_resolver();
    walk_hooked(PCSLOT_OK);
    toy.answer = PCSLOT_MINE_UNREACHABLE;
    walk_hooked(PCSLOT_ERR_UNREACHABLE);
    cr_assert_eq(toy.fired, 3);
}

static long expect_error(void *expected)
{
    pcslot_iter iter;
    void *pcs[8];
    CHECK_OK(pcslot_iter_init(&iter, NULL));
    CHECK_STATUS(finish(&iter), (int)(intptr_t)expected);
    cr_assert_eq(pcslot_iter_error_pc(&iter), (uintptr_t)__builtin_return_address(0));
    cr_assert(pcslot_backtrace(pcs, 8) == 2 && pcs[1] == __builtin_return_address(0));
    return 0;
}

Test(walk, never_guesses)
{
    without_unwind_info(expect_error, (void *)PCSLOT_ERR_NO_UNWIND_INFO);
    emit(&chain_body, at(0))(expect_error, (void *)PCSLOT_ERR_UNKNOWN_CODE);
    based_on_scratch(expect_error, (void *)PCSLOT_ERR_UNKNOWN_REGISTER);
    uintptr_t here = (uintptr_t)__builtin_frame_address(0);
    uintptr_t bad[] = {0, 8, here - 4096, here + 3, here + (64 << 20), (uintptr_t)1 << 60, -32ul};
    for (size_t i = 0; i < COUNT(bad); i++)
        with_bad_fp(expect_error, (void *)PCSLOT_ERR_BAD_FRAME, bad[i]);
}

static long count_frames(void *unused)
{
    (void)unused;
    void *pcs[64];
    return pcslot_backtrace(pcs, 64);
}

static long saves_kept(void *unused)
{
    long count = count_frames(unused);
    __asm__ volatile("" : "+r"(count) : : KEPT_NAME);
    return count;
}

Test(walk, a_backtrace_finds_registers_that_its_fast_loop_skips)
{
    callee_fn volatile direct = saves_kept;
    for (int warm = 0; warm < 2; warm++)
        cr_assert_eq(based_on_kept(saves_kept, NULL), direct(NULL) + 1);
}

Test(walk, bad_arguments_are_errors)
{
    pcslot_iter iter, copy;
    const pcslot_frame *frame;
    pcslot_walk_options options = {.size = sizeof options, .flags = 0x8000};
    pcslot_registers registers = {.size = sizeof registers, .sp = 3};
    CHECK_STATUS(pcslot_iter_init(NULL, NULL), PCSLOT_ERR_INVALID);
    CHECK_STATUS(pcslot_iter_init(&iter, &options), PCSLOT_ERR_INVALID);
    CHECK_STATUS(pcslot_iter_next(&iter, &frame), PCSLOT_ERR_INVALID);
    CHECK_STATUS(pcslot_iter_init_context(&iter, NULL, NULL), PCSLOT_ERR_INVALID);
    CHECK_STATUS(pcslot_iter_init_registers(&iter, &registers, NULL), PCSLOT_ERR_BAD_FRAME);
    CHECK_OK(pcslot_iter_init(&iter, NULL));
    copy = iter;
    CHECK_STATUS(pcslot_iter_next(&copy, &frame), PCSLOT_ERR_INVALID);
    CHECK_OK(pcslot_iter_next(&iter, &frame));
    CHECK_STATUS(pcslot_frame_set_pc(frame, 1), PCSLOT_ERR_READ_ONLY);
    pcslot_frame frame_copy = *frame;
    cr_assert_null(pcslot_frame_register(&frame_copy, KEPT_REGISTER));
    cr_assert_eq(pcslot_backtrace(NULL, 4), 0);
}

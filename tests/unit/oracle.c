/* Native walks against libunwind: every frame's pc, sp and slot, and where each register lives. */
#define UNW_LOCAL_ONLY
#include "functions.h"

#include <alloca.h>
#include <criterion/criterion.h>
#include <libunwind.h>
#include <setjmp.h>
#include <signal.h>
#include <string.h>

static int frames_seen, registers_seen, signal_frames;

static uintptr_t *place_by_libunwind(unw_cursor_t *cursor, int number)
{
    unw_save_loc_t location;
    CHECK(unw_get_save_loc(cursor, number, &location) == 0);
    return location.type == UNW_SLT_MEMORY ? (uintptr_t *)location.u.addr : NULL;
}

static void compare_frame(const pcslot_frame *frame, unw_cursor_t *cursor)
{
    unw_word_t pc, sp, fp;
    unw_get_reg(cursor, UNW_REG_IP, &pc);
    unw_get_reg(cursor, UNW_REG_SP, &sp);
    unw_get_reg(cursor, FP_REGISTER, &fp);
    CHECK(frame->pc == pc && frame->sp == sp && frame->fp == fp);
    /* With a link register, libunwind says where that is when asked for an interrupted pc. */
    bool in_register = HAS_LINK_REGISTER && frame->flags & PCSLOT_FRAME_INTERRUPTED;
    CHECK(in_register ? *frame->slot == pc : frame->slot == place_by_libunwind(cursor, UNW_REG_IP));
    CHECK(frame->resolved_slot == frame->slot && !frame->code && !frame->hooked_by);
    for (size_t i = 0; i < COUNT(kept_registers); i++, registers_seen++)
        CHECK(pcslot_frame_register(frame, kept_registers[i]) ==
              place_by_libunwind(cursor, (int)kept_registers[i]));
    signal_frames += frame->kind == PCSLOT_FRAME_SIGNAL;
    frames_seen++;
}

static NOINLINE void compare(void)
{
    __builtin_unwind_init(); /* so that from the next frame on, every register is on the stack */
    for (int warm = 0; warm < 2; warm++) {
        unw_context_t context;
        unw_cursor_t cursor;
        pcslot_iter iter;
        const pcslot_frame *frame;
        unw_getcontext(&context);
        unw_init_local(&cursor, &context);
        CHECK_OK(pcslot_iter_init(&iter, NULL));
        CHECK_OK(pcslot_iter_next(&iter, &frame));
        CHECK(!frame->slot && frame->flags == PCSLOT_FRAME_READ_ONLY);
        while (unw_step(&cursor) > 0) {
            uintptr_t caller_sp = frame->caller_sp;
            uintptr_t *return_slot = frame->return_slot;
            CHECK_OK(pcslot_iter_next(&iter, &frame));
            CHECK(frame->sp == caller_sp && frame->slot == return_slot);
            compare_frame(frame, &cursor);
        }
        CHECK_STATUS(pcslot_iter_next(&iter, &frame), PCSLOT_END);
        CHECK_STATUS(pcslot_iter_next(&iter, &frame), PCSLOT_END);
    }
}

static volatile size_t amount = 100;
static void descend(int depth);

static NOINLINE void with_alloca(int depth)
{
    char *bytes = alloca(amount);
    descend(depth);
    __asm__ volatile("" : : "r"(bytes) : "memory");
}

/* gcc describes this frame with DWARF expressions. */
static NOINLINE void realigned(int depth)
{
    _Alignas(256) char aligned[256];
    char *bytes = alloca(amount);
    descend(depth);
    __asm__ volatile("" : : "r"(bytes), "r"(aligned) : "memory", KEPT_NAME, OTHER_KEPT_NAME);
}

/* Larger than a cache entry can say. */
static NOINLINE void huge(int depth)
{
    char bytes[600000];
    descend(depth);
    __asm__ volatile("" : : "r"(bytes) : "memory", OTHER_KEPT_NAME);
}

static NOINLINE void descend(int depth)
{
    static void (*const kinds[])(int) = {with_alloca, realigned, huge, descend};
    if (depth)
        kinds[depth % COUNT(kinds)](depth - 1);
    else
        compare();
    __asm__ volatile("" : : : "memory", KEPT_NAME);
}

Test(oracle, alloca_realigned_and_huge_frames)
{
    descend(12);
    cr_assert_geq(frames_seen, 2 * 20);
    cr_assert_eq(registers_seen, (int)COUNT(kept_registers) * frames_seen);
}

static void handler(int signal)
{
    if (signal == SIGUSR1)
        raise(SIGUSR2);
    else
        descend(1);
    NO_TAIL_CALL();
}

Test(oracle, nested_signals_on_an_alternate_stack_above_and_below)
{
    static char below[1 << 18];
    char above[1 << 18];
    char *stacks[] = {below, above};
    struct sigaction action = {.sa_handler = handler, .sa_flags = SA_ONSTACK};
    sigaction(SIGUSR1, &action, NULL);
    sigaction(SIGUSR2, &action, NULL);
    for (size_t i = 0; i < COUNT(stacks); i++) {
        sigaltstack(&(stack_t){.ss_sp = stacks[i], .ss_size = sizeof below}, NULL);
        raise(SIGUSR1);
    }
    sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL);
    cr_assert_eq(signal_frames, 8);
}

static jmp_buf way_out;

static void never_returns(void)
{
    compare();
    longjmp(way_out, 1);
}

Test(oracle, a_call_at_the_very_end_of_a_function)
{
    if (!setjmp(way_out))
        ends_in_a_call(never_returns);
    cr_assert_geq(frames_seen, 2 * 3);
}

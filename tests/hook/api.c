/* What a hook carries, and the functions that set, find and remove hooks. */
#include "tickets.h"

#include <criterion/criterion.h>
#include <errno.h>
#include <setjmp.h>
#include <string.h>

TestSuite(api, .timeout = 60);

static struct ticket tickets[6];
static pcslot_return seen;
static uint64_t cycles_in_body, cycles_in_callback;
static uintptr_t real_caller, *real_slot;

static void note(pcslot_return *ret, void *data)
{
    cycles_in_callback = pcslot_cycles();
    seen = *ret;
    errno = EDOM;
    punch(ret, data);
}

static pcslot_hook full_hook(uint32_t flags)
{
    return (pcslot_hook){sizeof(pcslot_hook), note, tickets, 0x1234, {56, 78}, flags};
}

static NOINLINE void hooked_by(pcslot_hook hook)
{
    real_slot = key_of(OWN_SLOT());
    real_caller = stripped(*OWN_SLOT());
    tickets[0].reports = 0;
    CHECK_OK(pcslot_hook_slot(OWN_SLOT(), &hook));
    CHECK(!tickets[0].reports);
    cycles_in_body = pcslot_cycles();
    errno = ERANGE;
}

Test(api, carries_the_tracers_data)
{
    for (int warm = 0; warm < 2; warm++) {
        hooked_by(full_hook(PCSLOT_HOOK_KEEP_ALL));
        CHECK(errno == ERANGE);
        cr_assert(REPORTED(tickets[0], PCSLOT_RETURNED));
        cr_assert(seen.slot == real_slot && seen.caller == real_caller);
        cr_assert(seen.function == 0x1234 && seen.words[0] == 56 && seen.words[1] == 78);
        cr_assert(seen.flags == PCSLOT_HOOK_KEEP_ALL && !seen.entry_cycles && !seen.exit_cycles);
    }
}

Test(api, reads_cycles_on_request)
{
    uint64_t before = pcslot_cycles();
    hooked_by(full_hook(PCSLOT_HOOK_TIMED));
    cr_assert(before <= seen.entry_cycles && seen.entry_cycles <= cycles_in_body);
    cr_assert(cycles_in_body <= seen.exit_cycles && seen.exit_cycles <= cycles_in_callback);
}

Test(api, refuses_bad_arguments)
{
    uintptr_t word = 1;
    pcslot_hook bad[] = {full_hook(0), full_hook(0), full_hook(8),
                         full_hook(PCSLOT_HOOK_KEEP_ALL | PCSLOT_HOOK_GENERAL_ONLY)};
    bad[0].size = 8;
    bad[1].on_return = NULL;
    for (size_t i = 0; i < COUNT(bad); i++)
        cr_assert_eq(pcslot_hook_slot(&word, &bad[i]), PCSLOT_ERR_INVALID);
    pcslot_hook good = full_hook(0);
    cr_assert_eq(pcslot_hook_slot(&word, NULL), PCSLOT_ERR_INVALID);
    cr_assert_eq(pcslot_hook_frame(NULL, &good), PCSLOT_ERR_INVALID);
    cr_assert_eq(pcslot_hook_return(NULL, note, NULL), PCSLOT_ERR_INVALID);
    cr_assert_eq(pcslot_hook_return(&word, NULL, NULL), PCSLOT_ERR_INVALID);
    cr_assert_eq(pcslot_hook_return((uintptr_t *)4097, note, NULL), PCSLOT_ERR_INVALID);
    cr_assert_eq(pcslot_unhook_slot(NULL, NULL), PCSLOT_ERR_INVALID);
    cr_assert_eq(pcslot_unhook_stack(NULL, NULL), PCSLOT_ERR_INVALID);
    cr_assert_eq(pcslot_hook_each(&word, NULL, NULL), PCSLOT_ERR_INVALID);
    cr_assert_eq(pcslot_hooks_abandon(&word, SIZE_MAX), PCSLOT_ERR_EMPTY_RANGE);
    cr_assert_eq(pcslot_hooks_move(&word, 8, (char *)&word + 4), PCSLOT_ERR_INVALID);
    cr_assert_eq(pcslot_page_observer_add(NULL, NULL, NULL), PCSLOT_ERR_INVALID);
    cr_assert_eq(word, 1);
}

static void add_ten(pcslot_return *ret, void *data)
{
    (void)data;
    *pcslot_return_register(ret, PCSLOT_RESULT_REGISTER) += 10;
    CHECK(!pcslot_return_register(ret, KEPT_REGISTER) && !pcslot_return_register(ret, 99));
    CHECK(!pcslot_return_vector(ret, HAS_LINK_REGISTER ? 8 : 2) && !pcslot_return_x87(ret, 0));
}

static NOINLINE long identity(long value)
{
    CHECK_OK(pcslot_hook_return(OWN_SLOT(), add_ten, NULL));
    __asm__ volatile("" : "+r"(value));
    return value;
}

Test(api, replaces_the_result)
{
    cr_assert_eq(identity(32), 42);
}

static NOINLINE void hook_caller(void)
{
    pcslot_iter iter;
    const pcslot_frame *frame;
    pcslot_hook hook = full_hook(0);
    CHECK_OK(pcslot_iter_init(&iter, NULL));
    CHECK_OK(pcslot_iter_next(&iter, &frame));
    CHECK_OK(pcslot_iter_next(&iter, &frame));
    CHECK_OK(pcslot_hook_frame(frame, &hook));
    while (frame->caller_sp)
        CHECK_OK(pcslot_iter_next(&iter, &frame));
    CHECK_STATUS(pcslot_hook_frame(frame, &hook), PCSLOT_ERR_NOT_AT_CALL);
}

static NOINLINE void hooked_by_callee(void)
{
    real_slot = key_of(OWN_SLOT());
    hook_caller();
    CHECK(!tickets[0].reports);
}

Test(api, hooks_a_frame_of_a_walk)
{
    hooked_by_callee();
    cr_assert(REPORTED(tickets[0], PCSLOT_RETURNED) && seen.slot == real_slot);
    cr_assert_eq(seen.flags, PCSLOT_HOOK_KEEP_ALL);
}

static void list_hook(const pcslot_return *hook, pcslot_return_fn on_return, void *data, void *list)
{
    CHECK(hook->reason == PCSLOT_PENDING && hook->caller == real_caller);
    char *end = strchr(list, 0);
    end[0] = on_return == note ? 'n' : 'p';
    end[1] = (char)('0' + ((struct ticket *)data - tickets));
}

static int has_hooks(uintptr_t *slot, const char *wanted)
{
    char list[16] = "";
    CHECK_STATUS(pcslot_hook_each(slot, list_hook, list),
                 *wanted ? PCSLOT_OK : PCSLOT_ERR_NOT_FOUND);
    return strcmp(list, wanted) == 0;
}

static NOINLINE void unhook_some(void)
{
    uintptr_t *slot = OWN_SLOT();
    uintptr_t original = *slot;
    real_caller = stripped(original);
    CHECK(has_hooks(slot, "") && !pcslot_is_trampoline(*slot));
    for (int i = 0; i < 5; i++)
        hook_with(slot, i % 2 ? punch : note, &tickets[i]);
    CHECK(has_hooks(slot, "n4p3n2p1n0") && *pcslot_resolve(slot) == real_caller);
    errno = ERANGE;
    CHECK_OK(pcslot_unhook_slot(slot, note));
    CHECK(errno == ERANGE && seen.caller == real_caller && !pcslot_return_register(&seen, 0));
    CHECK(has_hooks(slot, "p3p1") && REPORTED(tickets[0], PCSLOT_UNHOOKED));
    CHECK_STATUS(pcslot_unhook_slot(slot, note), PCSLOT_ERR_NOT_FOUND);
    CHECK_OK(pcslot_unhook_slot(slot, NULL));
    CHECK(has_hooks(slot, "") && *slot == original && pcslot_resolve(slot) == slot);
    for (int i = 0; i < 5; i++)
        CHECK(REPORTED(tickets[i], PCSLOT_UNHOOKED));
}

Test(api, lists_and_unhooks_the_hooks_of_a_slot)
{
    watch_pages();
    steadily(unhook_some);
}

static NOINLINE void unhook_callers(void)
{
    pcslot_iter iter;
    hook_with(OWN_SLOT(), note, &tickets[5]);
    CHECK(hooked_frames() == 6);
    CHECK_OK(pcslot_iter_init(&iter, NULL));
    CHECK_OK(pcslot_unhook_stack(&iter, punch));
    CHECK(hooked_frames() == 1);
}

Test(api, unhooks_a_stack)
{
    descend(tickets, 5, unhook_callers);
    cr_assert(all_reported(tickets, 5, PCSLOT_UNHOOKED) && REPORTED(tickets[5], PCSLOT_RETURNED));
}

static jmp_buf landing;

static void jump(void)
{
    longjmp(landing, 1);
}

static void walk_and_punch(pcslot_return *ret, void *data)
{
    CHECK(hooked_frames() == 5);
    punch(ret, data);
}

static NOINLINE void tell_and_jump(void)
{
    uintptr_t *slot = OWN_SLOT();
    hook_with(slot, walk_and_punch, &tickets[5]);
    CHECK_OK(pcslot_hooks_abandon(slot, (size_t)((char *)real_slot - (char *)slot)));
    CHECK(all_reported(tickets + 1, 5, PCSLOT_ABANDONED) && hooked_frames() == 1);
    jump();
}

static NOINLINE void reset_sp(void (*bottom)(void))
{
    real_slot = OWN_SLOT();
    HOOK(&tickets[0]);
    if (!setjmp(landing))
        descend(tickets + 1, 4, bottom);
    if (bottom == jump) {
        CHECK(!tickets[1].reports);
        CHECK_OK(pcslot_hooks_abandon((char *)real_slot - 65536, 65536));
        CHECK(all_reported(tickets + 1, 4, PCSLOT_ABANDONED));
    }
}

Test(api, abandons_before_sp_is_reset)
{
    reset_sp(tell_and_jump);
    cr_assert(REPORTED(tickets[0], PCSLOT_RETURNED));
}

Test(api, abandons_after_sp_is_reset)
{
    reset_sp(jump);
    cr_assert(REPORTED(tickets[0], PCSLOT_RETURNED));
}

/* Where records come from, where they go, and what happens when there are no more. */
#include "words.h"

#include <criterion/criterion.h>
#include <errno.h>
#include <sys/mman.h>
#include <sys/resource.h>

TestSuite(memory, .init = give_words_frames, .timeout = 60);

enum {
    SPAN = 1 << 16,
    SIZE = 16 * SPAN,
    SLOTS = SIZE / 32
};

static struct ticket tickets[SLOTS];

/* Stands in for a parked fiber whose frames have 32 bytes. */
static uintptr_t *new_stack(void)
{
    char *low = mmap(NULL, SIZE + SPAN, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    cr_assert_neq(low, MAP_FAILED);
    uintptr_t *stack = (uintptr_t *)(low + -(uintptr_t)low % SPAN);
    for (size_t i = 0; i < SLOTS; i++)
        stack[4 * i + 1] = 0x1001 + 2 * i;
    return stack;
}

static uintptr_t *slot_of(uintptr_t *stack, size_t ticket)
{
    return stack + 4 * (SLOTS - 1 - ticket) + 1;
}

static void hook_all(uintptr_t *stack)
{
    for (size_t i = 0; i < SLOTS; i++)
        hook_word(slot_of(stack, i), &tickets[i]);
}

Test(memory, records_are_packed_reused_and_released)
{
    uintptr_t *low = new_stack();
    pcslot_stack stack;
    watch_pages();
    CHECK_OK(pcslot_stack_add(low, SIZE, NULL, &stack));
    hook_all(low);
    size_t full = record_bytes;
    /* 64 for a record, a cell for each word, and pages not yet full. */
    cr_assert(full >= 64ul * SLOTS && full <= 64ul * SLOTS + SIZE + SIZE / 8);
    CHECK_OK(pcslot_hooks_abandon(low, SIZE));
    cr_assert(all_reported(tickets, SLOTS, PCSLOT_ABANDONED));
    for (size_t i = 0; i < SLOTS; i++)
        *slot_of(low, i) = 0x1001;
    hook_all(low);
    cr_assert_eq(record_bytes, full);
    CHECK_OK(pcslot_stack_remove(stack));
    cr_assert(all_reported(tickets, SLOTS, PCSLOT_ABANDONED));
    cr_assert_eq(record_bytes, 0);
}

Test(memory, a_vast_range_is_searched_quickly, .timeout = 10)
{
    uintptr_t *low = new_stack();
    hook_word(slot_of(low, 0), tickets);
    CHECK_OK(pcslot_hooks_abandon((void *)4096, ((size_t)1 << 48) - 4096));
    cr_assert(REPORTED(tickets[0], PCSLOT_ABANDONED));
}

static struct {
    uintptr_t start;
    size_t size;
    int count;
} events[3];

static void observe(pcslot_page_event event, void *start, size_t size, void *data)
{
    CHECK(data == events && (uintptr_t)start % 4096 == 0 && size % 4096 == 0);
    (void)((volatile char *)start)[size - 1];
    events[event].start = (uintptr_t)start;
    events[event].size = size;
    events[event].count++;
    errno = EDOM;
}

static int covers(pcslot_page_event event, uintptr_t address)
{
    return events[event].count == 1 && address - events[event].start < events[event].size;
}

Test(memory, observers_see_pages_come_and_go)
{
    uintptr_t *low = new_stack();
    uintptr_t *slot = slot_of(low, 0);
    pcslot_page_observer_id id;
    pcslot_stack stack;
    CHECK_OK(pcslot_page_observer_add(observe, events, &id));
    CHECK_OK(pcslot_stack_add(low, SIZE, NULL, &stack));
    errno = 0;
    hook_word(slot, tickets);
    CHECK(errno == 0);
    uintptr_t stash = (uintptr_t)resolve_word(slot);
    cr_assert(covers(PCSLOT_TRAMPOLINE_PAGES_ADDED, *slot));
    cr_assert(covers(PCSLOT_RECORD_PAGES_ADDED, stash));
    CHECK_OK(pcslot_stack_remove(stack));
    cr_assert(covers(PCSLOT_RECORD_PAGES_REMOVED, stash));
    CHECK_OK(pcslot_page_observer_remove(id));
    hook_word(slot_of(low, 1), tickets);
    cr_assert_eq(events[PCSLOT_RECORD_PAGES_ADDED].count, 1);
}

static void limit_memory(int limited)
{
    if (!natively("running out of memory: the emulator ignores RLIMIT_AS"))
        cr_skip_test();
    struct rlimit limit;
    CHECK(getrlimit(RLIMIT_AS, &limit) == 0);
    limit.rlim_cur = limited ? 0 : limit.rlim_max;
    CHECK(setrlimit(RLIMIT_AS, &limit) == 0);
}

/* Sets `count` hooks, and then as many as there is room for. Returns how many there are. */
static NOINLINE size_t hook_until_full(size_t count)
{
    int status;
    for (size_t i = 0; i < count; i++)
        HOOK(&tickets[i]);
    limit_memory(1);
    errno = 0;
    while ((status = pcslot_hook_return(OWN_SLOT(), punch, &tickets[count])) == PCSLOT_OK)
        CHECK(++count < SLOTS);
    CHECK_STATUS(status, PCSLOT_ERR_NO_MEMORY);
    CHECK(errno == 0 && pcslot_is_trampoline(*OWN_SLOT()) == (count > 0));
    return count;
}

Test(memory, without_memory_the_function_runs_unhooked)
{
    size_t count = hook_until_full(0);
    limit_memory(0);
    cr_assert(count == 0 && !tickets[0].reports);
}

Test(memory, hooks_set_before_memory_ran_out_fire)
{
    size_t count = hook_until_full(1);
    limit_memory(0);
    cr_assert(count > 0 && all_reported(tickets, count, PCSLOT_RETURNED));
    cr_assert(!tickets[count].reports);
}

Test(memory, a_move_without_memory_changes_nothing)
{
    uintptr_t *from = new_stack();
    uintptr_t *to = new_stack();
    hook_all(from);
    CHECK_OK(pcslot_hooks_move(from, SIZE, from));
    struct ticket overwritten;
    hook_word(to + 1, &overwritten);
    limit_memory(1);
    pcslot_status status = pcslot_hooks_move(from, SIZE, to);
    limit_memory(0);
    cr_assert(status == PCSLOT_ERR_NO_MEMORY && !overwritten.reports);
    for (size_t i = 0; i < SLOTS; i++)
        CHECK(*resolve_word(from + 4 * i + 1) == 0x1001 + 2 * i && !tickets[i].reports);
}

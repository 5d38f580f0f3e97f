/* Book-keeping for the hook tests: a ticket for each hook, and a count of the record pages. */
#ifndef TESTS_HOOK_TICKETS_H
#define TESTS_HOOK_TICKETS_H

#include "cpu.h"

struct ticket {
    int reports;
    pcslot_return_reason reason;
    unsigned long order; /* rises with each report */
    uintptr_t *slot;
    uintptr_t caller;
};

static unsigned long reports_so_far;

static inline void punch(pcslot_return *ret, void *data)
{
    struct ticket *ticket = (struct ticket *)data;
    CHECK(ticket->reports++ == 0);
    CHECK(!pcslot_is_trampoline(ret->caller));
    ticket->reason = ret->reason;
    ticket->order = __atomic_add_fetch(&reports_so_far, 1, __ATOMIC_RELAXED);
    ticket->slot = ret->slot;
    ticket->caller = ret->caller;
}

static inline void hook_with(uintptr_t *slot, pcslot_return_fn on_return, struct ticket *ticket)
{
    ticket->reports = 0;
    CHECK_OK(pcslot_hook_return(slot, on_return, ticket));
    CHECK(pcslot_is_trampoline(*slot));
}

/* The barrier keeps the frame from being torn down first. */
#define HOOK(ticket) (hook_with(OWN_SLOT(), punch, ticket), no_tail_call())
#define REPORTED(ticket, why) ((ticket).reports == 1 && (ticket).reason == (why))

static inline void no_tail_call(void)
{
    NO_TAIL_CALL();
}

static inline int all_reported(const struct ticket *tickets, size_t count, pcslot_return_reason why)
{
    for (size_t i = 0; i < count; i++)
        if (!REPORTED(tickets[i], why) || (i && tickets[i].order > tickets[i - 1].order))
            return 0;
    return 1;
}

/* Calls `bottom` below `depth` hooked frames. The outermost has the first ticket. */
__attribute__((unused)) static NOINLINE void descend(struct ticket *tickets, size_t depth,
                                                     void (*bottom)(void))
{
    HOOK(tickets);
    if (depth > 1)
        descend(tickets + 1, depth - 1, bottom);
    else if (bottom)
        bottom();
    NO_TAIL_CALL();
}

/* Runs a walk to its end, and counts the hooked frames. */
static inline size_t hooked_in(pcslot_iter *iter)
{
    const pcslot_frame *frame;
    pcslot_status status;
    size_t count = 0;
    while ((status = pcslot_iter_next(iter, &frame)) == PCSLOT_OK)
        count += (frame->flags & PCSLOT_FRAME_HOOKED) != 0;
    CHECK_STATUS(status, PCSLOT_END);
    return count;
}

/* What pcslot_return.slot will be for a hook on a slot: the word below the caller's sp. */
static inline uintptr_t *key_of(const uintptr_t *slot)
{
    pcslot_iter iter;
    const pcslot_frame *frame;
    CHECK_OK(pcslot_iter_init(&iter, NULL));
    do
        CHECK_OK(pcslot_iter_next(&iter, &frame));
    while (frame->return_slot != slot);
    CHECK(HAS_LINK_REGISTER || frame->caller_sp == (uintptr_t)(slot + 1));
    return (uintptr_t *)frame->caller_sp - 1;
}

static inline size_t hooked_frames(void)
{
    pcslot_iter iter;
    CHECK_OK(pcslot_iter_init(&iter, NULL));
    return hooked_in(&iter);
}

static size_t record_bytes;

static inline void count_pages(pcslot_page_event event, void *start, size_t size, void *data)
{
    (void)start;
    (void)data;
    if (event == PCSLOT_RECORD_PAGES_ADDED)
        __atomic_add_fetch(&record_bytes, size, __ATOMIC_RELAXED);
    if (event == PCSLOT_RECORD_PAGES_REMOVED)
        __atomic_sub_fetch(&record_bytes, size, __ATOMIC_RELAXED);
}

static inline void watch_pages(void)
{
    CHECK_OK(pcslot_page_observer_add(count_pages, NULL, NULL));
}

/* Runs a test often enough that one record lost in each round would need new pages. */
static inline void steadily(void (*test)(void))
{
    size_t warm = 0;
    for (int round = 0; round < 330; round++) {
        test();
        if (round == 2)
            warm = record_bytes;
    }
    CHECK(record_bytes == warm);
}

#endif

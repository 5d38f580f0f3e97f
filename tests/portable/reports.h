/* Hooks that count how they were reported. */
#ifndef TESTS_REPORTS_H
#define TESTS_REPORTS_H

#include "portable/system.h"

static int reports[PCSLOT_PENDING];

static inline void count_report(pcslot_return *ret, void *data)
{
    (void)data;
    CHECK(!pcslot_is_trampoline(ret->caller));
    reports[ret->reason]++;
}

/* Whether there have been so many since the last time, and no others. */
static inline bool reported(pcslot_return_reason reason, int count)
{
    bool right = true;
    for (int i = 0; i < PCSLOT_PENDING; i++) {
        right = right && reports[i] == (i == (int)reason ? count : 0);
        reports[i] = 0;
    }
    return right;
}

/* Calls `bottom` below `depth` hooked frames. */
__attribute__((unused)) static NOINLINE void below_hooks(int depth, void (*bottom)(void))
{
    CHECK_OK(pcslot_hook_return(OWN_SLOT(), count_report, NULL));
    if (depth > 1)
        below_hooks(depth - 1, bottom);
    else
        bottom();
    NO_TAIL_CALL();
}

static inline int count_hooked(void)
{
    pcslot_iter iter;
    const pcslot_frame *frame;
    pcslot_status status;
    int count = 0;
    CHECK_OK(pcslot_iter_init(&iter, NULL));
    while ((status = pcslot_iter_next(&iter, &frame)) == PCSLOT_OK)
        count += (frame->flags & PCSLOT_FRAME_HOOKED) != 0;
    CHECK_STATUS(status, PCSLOT_END);
    return count;
}

#endif

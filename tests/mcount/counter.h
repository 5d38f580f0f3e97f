/* A tracer that counts, and lets a test run more in its callbacks. For one thread. */
#ifndef TESTS_MCOUNT_COUNTER_H
#define TESTS_MCOUNT_COUNTER_H

#include "errors.h"
#include "traced.h"

#include <pcslot/mcount.h>
#include <string.h>

#define FIB_10_CALLS 177

static struct {
    int entries;
    int exits[PCSLOT_PENDING]; /* by reason */
    int (*at_entry)(pcslot_mcount_entry *entry);
    void (*at_exit)(pcslot_return *ret);
} counter;

static inline int count_entry(pcslot_mcount_entry *entry, void *data)
{
    CHECK(data == &counter && entry->size == sizeof *entry && !entry->words[0] && !entry->words[1]);
    counter.entries++;
    entry->words[0] = entry->function;
    entry->words[1] = (uintptr_t)entry->slot;
    set_errors(EDOM);
    return !counter.at_entry || counter.at_entry(entry);
}

static inline void count_exit(pcslot_return *ret, void *data)
{
    CHECK(data == &counter);
    CHECK(ret->words[0] == ret->function);
#ifdef __aarch64__ /* a hook goes by the top word of its frame */
    CHECK((uintptr_t)ret->slot - ret->words[1] < 1024);
#else
    CHECK((uintptr_t)ret->slot == ret->words[1]);
#endif
    counter.exits[ret->reason]++;
    set_errors(EDOM);
    if (counter.at_exit)
        counter.at_exit(ret);
}

static inline void attach_counter(uint32_t flags)
{
    pcslot_mcount_tracer tracer = {sizeof tracer, count_entry, count_exit, &counter, flags, 0};
    CHECK_OK(pcslot_mcount_attach(&tracer));
}

static inline void trace_everything(uint32_t flags)
{
    CHECK_OK(pcslot_mcount_patch(NULL));
    pcslot_mcount_switch_all(1);
    attach_counter(flags);
}

/* Whether these were the counts. Starts afresh. */
static inline bool counted(int entries, int returns)
{
    bool same = counter.entries == entries && counter.exits[PCSLOT_RETURNED] == returns;
    if (!same)
        fprintf(stderr, "%d entries, %d returns\n", counter.entries,
                counter.exits[PCSLOT_RETURNED]);
    memset(&counter, 0, sizeof counter);
    return same;
}

static inline long one(void)
{
    return 1;
}

/* Walks to the end, and gives the slot of the frame that is being entered, or NULL. */
static inline uintptr_t *slot_by_walking(const pcslot_mcount_entry *entry)
{
    pcslot_iter iter;
    const pcslot_frame *frame;
    uintptr_t *slot = NULL;
    pcslot_status status = pcslot_iter_init(&iter, NULL);
    while (status == PCSLOT_OK && (status = pcslot_iter_next(&iter, &frame)) == PCSLOT_OK) {
        bool found = frame->pc == entry->function;
#ifdef __aarch64__ /* at a patched entry, the stub's frame stands in for it */
        found |= frame->caller_sp == (uintptr_t)(entry->slot + 1);
#endif
        if (!slot && found)
            slot = frame->return_slot;
    }
    CHECK_STATUS(status, PCSLOT_END);
    return slot;
}

#endif

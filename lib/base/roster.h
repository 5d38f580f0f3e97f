/* A small set of callbacks that can be called without a lock while others are added and removed.
 * The owner keeps the callbacks in an array of its own, by seat. */
#ifndef PCS_ROSTER_H
#define PCS_ROSTER_H

#include "base/thread.h"

#pragma GCC visibility push(hidden)

#define PCS_SEATS 16u
#define PCS_LAST_SEAT (PCS_SEATS - 1) /* for a built-in, which comes last and is never removed */
#define PCS_ROSTER_SHARDS 16u

struct pcs_roster {
    _Atomic uint32_t active; /* by seat */
    _Atomic uint32_t taken;
    _Atomic uint64_t ids[PCS_SEATS];
    _Atomic uint64_t additions;
    struct pcs_roster *next_used;
    _Atomic bool used;
    /* Calls in progress. Threads are spread over the shards, so as not to share cache lines. */
    _Alignas(64) _Atomic uint32_t calls[PCS_ROSTER_SHARDS][PCS_SEATS];
};

/* Adding: take a seat, fill it in, open it. `id` may be NULL. Not signal-safe, nor is removing. */
pcslot_status pcs_roster_take(struct pcs_roster *roster, unsigned *seat);
void pcs_roster_open(struct pcs_roster *roster, unsigned seat, uint64_t *id);
/* Closes the seat, waits for calls in progress, calls `clean_up` unless it is NULL, and
 * frees it. */
pcslot_status pcs_roster_remove(struct pcs_roster *roster, uint64_t id,
                                void (*clean_up)(unsigned seat));

PCS_INLINE _Atomic uint32_t *pcs_roster_calls(struct pcs_roster *roster, unsigned seat)
{
    uint64_t hash = (uintptr_t)&pcs_this_thread * 0x9e3779b97f4a7c15u;
    return &roster->calls[(hash >> 32) % PCS_ROSTER_SHARDS][seat];
}

PCS_INLINE void pcs_roster_leave(struct pcs_roster *roster, unsigned seat)
{
    if (seat == PCS_LAST_SEAT)
        return;
    pcs_this_thread.callbacks--;
    atomic_fetch_sub_explicit(pcs_roster_calls(roster, seat), 1, memory_order_release);
}

/* Whether the seat is still open. If so it stays filled until pcs_roster_leave. The count goes up
 * before the test, and pcs_roster_remove clears the bit before it reads the counts. */
PCS_INLINE bool pcs_roster_enter(struct pcs_roster *roster, unsigned seat)
{
    if (seat == PCS_LAST_SEAT)
        return true;
    atomic_fetch_add(pcs_roster_calls(roster, seat), 1);
    pcs_this_thread.callbacks++;
    if (atomic_load(&roster->active) & 1u << seat)
        return true;
    pcs_roster_leave(roster, seat);
    return false;
}

#pragma GCC visibility pop

#endif

/* Adds to and removes from a roster. */
#include "base/roster.h"

PCS_THREAD_LOCAL struct pcs_thread pcs_local_thread;

static struct pcs_roster *_Atomic used_rosters;

/* The other threads' calls will never end in the child. If the forking thread is inside a callback
 * itself, its own count cannot be told from theirs, and all are left as they are. */
static void forget_other_threads(void)
{
    if (pcs_this_thread.callbacks)
        return;
    for (struct pcs_roster *roster = used_rosters; roster; roster = roster->next_used)
        for (unsigned shard = 0; shard < PCS_ROSTER_SHARDS; shard++)
            for (unsigned seat = 0; seat < PCS_SEATS; seat++)
                PCS_SET_RELAXED(&roster->calls[shard][seat], 0);
}

static void note_used(struct pcs_roster *roster)
{
    if (atomic_exchange(&roster->used, true))
        return;
    struct pcs_roster *first = used_rosters;
    do
        roster->next_used = first;
    while (!atomic_compare_exchange_weak(&used_rosters, &first, roster));
    if (!first)
        pcs_os_on_fork_child(forget_other_threads);
}

pcslot_status pcs_roster_take(struct pcs_roster *roster, unsigned *seat)
{
    note_used(roster);
    uint32_t taken = roster->taken;
    do {
        *seat = (unsigned)__builtin_ctz(~taken);
        if (*seat >= PCS_LAST_SEAT)
            return PCSLOT_ERR_LIMIT;
    } while (!atomic_compare_exchange_weak(&roster->taken, &taken, taken | 1u << *seat));
    return PCSLOT_OK;
}

void pcs_roster_open(struct pcs_roster *roster, unsigned seat, uint64_t *id)
{
    uint64_t made = ++roster->additions * PCS_SEATS + seat;
    roster->active |= 1u << seat;
    roster->ids[seat] = made;
    if (id)
        *id = made;
}

pcslot_status pcs_roster_remove(struct pcs_roster *roster, uint64_t id,
                                void (*clean_up)(unsigned seat))
{
    if (pcs_this_thread.callbacks)
        return PCSLOT_ERR_STATE;
    unsigned seat = id % PCS_SEATS;
    if (!id || !atomic_compare_exchange_strong(&roster->ids[seat], &id, 0))
        return PCSLOT_ERR_NOT_FOUND;
    roster->active &= ~(1u << seat);
    for (unsigned shard = 0; shard < PCS_ROSTER_SHARDS; shard++)
        for (unsigned round = 0; roster->calls[shard][seat]; round++)
            pcs_os_pause(round);
    if (clean_up)
        clean_up(seat);
    roster->taken &= ~(1u << seat);
    return PCSLOT_OK;
}

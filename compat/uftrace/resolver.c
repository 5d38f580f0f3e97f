/* Answers for uftrace's slots, and carries rewrites into its snapshots. */
#include "uftrace.h"

#include "resolve/resolve.h"

#define NONE (-1)

/* One thread's entries, oldest first. */
struct entries {
    const struct uftrace_record *record;
    int count;
    bool unwinding; /* the slots are restored, and some entries may be those of dead frames */
    bool running;   /* there may be newer entries, which come and go */
    bool changing;  /* libmcount was interrupted, so the newest entry may be incomplete */
};

/* What a walk remembers. Slots normally descend from entry to entry, so a search can go on from
 * where the last one ended. The order breaks where a signal handler runs on another stack, and
 * where an exception has left entries of dead frames behind. Entries from there on are all looked
 * at. */
struct cursor {
    int ordered; /* one more than the number of entries in order; 0 before the first search */
    int at;
};

_Static_assert(sizeof(struct cursor) == sizeof(uintptr_t), "it lives in the query's cursor");

/* Whether it is we who have set this thread's `inside`, to report hooks while its stack unwinds. */
static _Thread_local __attribute__((tls_model("initial-exec"))) bool muted_here;

static struct uftrace_entry *entry_in(char *array, int index)
{
    return (struct uftrace_entry *)(void *)(array + (size_t)index * pcs_uftrace.entry_size);
}

static struct uftrace_entry *entry_at(const struct entries *entries, int index)
{
    return entry_in(entries->record->entries, index);
}

static const uintptr_t *key_at(const struct entries *entries, int index)
{
    return uftrace_key(entry_at(entries, index));
}

static bool is_dummy(const struct entries *entries, int index)
{
    return entry_at(entries, index)->slot == &entries->record->dummy_slot;
}

static int count_ordered(const struct entries *entries)
{
    uintptr_t lowest = UINTPTR_MAX;
    for (int i = 0; i < entries->count; i++) {
        if (is_dummy(entries, i))
            continue;
        uintptr_t key = (uintptr_t)key_at(entries, i);
        if (key > lowest)
            return i;
        lowest = key;
    }
    return entries->count;
}

/* The newest entry for the slot among those in [low, high), by looking at all. */
static int scan(const struct entries *entries, const uintptr_t *slot, int low, int high)
{
    while (high-- > low)
        if (key_at(entries, high) == slot)
            return high;
    return NONE;
}

/* The same in the ordered part. `at` ends just after the last entry whose slot is not below. */
static int seek(const struct entries *entries, const uintptr_t *slot, int ordered, int *at)
{
    int i = *at < ordered ? *at : ordered;
    for (int ahead = i; ahead < ordered; ahead++) {
        if (is_dummy(entries, ahead))
            continue;
        if (key_at(entries, ahead) < slot)
            break;
        i = ahead + 1;
    }
    while (i && (is_dummy(entries, i - 1) || key_at(entries, i - 1) < slot))
        i--;
    *at = i;
    return i && key_at(entries, i - 1) == slot ? i - 1 : NONE;
}

/* Without the caller's sp, a slot that is hooked belongs to the first frame that ends above it. */
static const uintptr_t *key_of(const struct entries *entries, const pcslot_query *query)
{
    if (!PCS_LINK_REGISTER)
        return query->slot;
    if (query->caller_sp)
        return (uintptr_t *)query->caller_sp + PCS_SLOT_OFFSET;
    const uintptr_t *nearest = NULL;
    bool hooked = pcs_uftrace_is_trampoline(pcs_strip(*query->slot));
    for (int i = 0; i < entries->count; i++) {
        if (is_dummy(entries, i) || (!hooked && entry_at(entries, i)->slot != query->slot))
            continue;
        const uintptr_t *key = key_at(entries, i);
        if (key >= query->slot && (!nearest || key < nearest))
            nearest = key;
    }
    return nearest;
}

static int find_newest(const struct entries *entries, const pcslot_query *query)
{
    const uintptr_t *key = key_of(entries, query);
    struct cursor cursor;
    memcpy(&cursor, query->cursor, sizeof cursor);
    if (!cursor.ordered) {
        cursor.at = count_ordered(entries);
        cursor.ordered = cursor.at + 1;
    }
    int ordered = cursor.ordered <= entries->count ? cursor.ordered - 1 : entries->count;
    int found = scan(entries, key, ordered, entries->count);
    if (found == NONE)
        found = seek(entries, key, ordered, &cursor.at);
    memcpy(query->cursor, &cursor, sizeof cursor);
    return found;
}

/* The entry before this one, if it is for the same slot, as after a tail call. */
static int find_older(const struct entries *entries, int index)
{
    const uintptr_t *slot = key_at(entries, index);
    while (index-- > 0)
        if (!is_dummy(entries, index))
            return key_at(entries, index) == slot ? index : NONE;
    return NONE;
}

/* Whether a later call has been made from further out, as after a longjmp that uftrace did not see.
 * A slot beyond the oldest one is taken to be on a signal handler's own stack. */
static bool is_overtaken(const struct entries *entries, int index)
{
    int oldest = 0;
    while (is_dummy(entries, oldest))
        oldest++;
    uintptr_t own = (uintptr_t)key_at(entries, index);
    uintptr_t outermost = (uintptr_t)key_at(entries, oldest);
    for (int i = index + 1; i < entries->count; i++) {
        uintptr_t slot = (uintptr_t)key_at(entries, i);
        if (!is_dummy(entries, i) && slot > own && slot <= outermost)
            return true;
    }
    return false;
}

/* Whether the entry's frame is still there, although its slot holds neither a trampoline nor the
 * stashed address. That happens when only the stash was rewritten, through pcslot_resolve. While
 * the stack is being unwound, no slot is hooked, and the entry is one of a dead frame. */
static bool outlives_slot(const struct entries *entries, int index)
{
    int newest = entries->count - 1;
    while (newest > index && is_dummy(entries, newest))
        newest--;
    /* A running thread may have restored the slot from a stash that has been rewritten since. */
    if (entries->running)
        return !entries->unwinding && !is_overtaken(entries, index);
    if (newest == index || entries->unwinding || is_overtaken(entries, index))
        return false;
    return entries->changing || pcs_uftrace_is_trampoline(*entry_at(entries, newest)->slot);
}

/* In its stubs, libmcount's unwind information is wrong, and return addresses are in registers. */
static bool is_mid_change(const pcslot_query *query)
{
    uintptr_t pc = pcs_strip(*query->word);
    if (!uftrace_span_has(&pcs_uftrace.text, pc))
        return PCS_LINK_REGISTER && query->flags & PCSLOT_QUERY_INTERRUPTED &&
               pcs_uftrace_patch_has(pc);
    if (query->flags & PCSLOT_QUERY_INTERRUPTED)
        return true;
    for (size_t i = 0; i < pcs_uftrace.stub_count; i++)
        if (uftrace_span_has(&pcs_uftrace.stubs[i], pc))
            return !pcs_uftrace_is_trampoline(pc);
    return false;
}

static int count_entries(const struct uftrace_record *record)
{
    return (size_t)record->depth > pcs_uftrace.max_depth ? (int)pcs_uftrace.max_depth
                                                         : record->depth;
}

static bool get_entries(const pcslot_query *query, struct entries *entries)
{
    struct uftrace_record *record = NULL;
    if (!pcs_uftrace.estimates && !pcs_uftrace_record(query->thread, &record))
        return false;
    *entries = (struct entries){.record = record};
    if (!record)
        return true;
    if (query->flags & PCSLOT_QUERY_RUNNING) {
        entries->count = (int)(pcs_session_of(query)->built_in_mark / 2);
        entries->unwinding = pcs_session_of(query)->built_in_mark % 2;
        entries->running = true;
        return true;
    }
    entries->count = count_entries(record);
    entries->unwinding =
        record->in_exception || (muted_here && !(query->flags & PCSLOT_QUERY_OTHER_THREAD));
    entries->changing = record->inside && !entries->unwinding;
    return true;
}

static int index_of(const struct entries *entries, const uintptr_t *stash)
{
    return (int)((size_t)((const char *)stash - entries->record->entries) / pcs_uftrace.entry_size);
}

static pcslot_answer resolve(const pcslot_query *query, uintptr_t **stash, void *data)
{
    (void)data;
    if (is_mid_change(query))
        return PCSLOT_MINE_BUSY;
    uintptr_t pc = pcs_strip(*query->word);
    bool hooked = uftrace_span_has(&pcs_uftrace.text, pc) && pcs_uftrace_is_trampoline(pc);
    bool at_head = !query->previous && query->word == query->slot;
    if (query->flags & PCSLOT_QUERY_INTERRUPTED || (!hooked && !at_head))
        return PCSLOT_NOT_MINE;

    struct entries entries;
    if (!get_entries(query, &entries))
        return PCSLOT_MINE_UNVERIFIED;
    int index = !entries.count    ? NONE
                : query->previous ? find_older(&entries, index_of(&entries, query->previous))
                                  : find_newest(&entries, query);
    if (index == entries.count - 1 && index != NONE && entries.changing)
        return PCSLOT_MINE_BUSY;
    while (index != NONE && pcs_uftrace_is_trampoline(entry_at(&entries, index)->stash))
        index = find_older(&entries, index);
    if (index == NONE)
        return hooked ? PCSLOT_MINE_UNREACHABLE : PCSLOT_NOT_MINE;
    *stash = &entry_at(&entries, index)->stash;
    return hooked || pc == **stash || outlives_slot(&entries, index) ? PCSLOT_MINE
                                                                     : PCSLOT_NOT_MINE;
}

/* A frame that was there at the setjmp has the same index in the snapshot. The snapshot's last
 * entry is setjmp's own, whose slot later calls have reused.
 *
 * Snapshots are never freed, but another thread may be half way through adding one beside the head.
 * The links between the two ends that the head names are complete, in either direction. */
static void update_snapshots(const struct uftrace_entry *entry, int index)
{
    struct uftrace_snapshot *head = pcs_uftrace.snapshots;
    const volatile struct uftrace_snapshot *ends = head;
    const struct uftrace_snapshot *last = ends->previous;
    if (index >= UFTRACE_SNAPSHOT_ENTRIES || last == head)
        return;
    for (struct uftrace_snapshot *s = ends->next; s != head; s = s == last ? head : s->next)
        if (index + 1 < s->depth && entry_in(s->entries, index)->slot == entry->slot)
            entry_in(s->entries, index)->stash = entry->stash;
}

static void rewritten(const pcslot_query *query, uintptr_t from, uintptr_t to, void *data)
{
    (void)data;
    struct entries entries;
    if (!get_entries(query, &entries) || !entries.count)
        return;
    for (int i = find_newest(&entries, query); i != NONE; i = find_older(&entries, i)) {
        struct uftrace_entry *entry = entry_at(&entries, i);
        if (entry->stash == from)
            entry->stash = to;
        update_snapshots(entry, i);
    }
}

static struct uftrace_record *own_record(void)
{
    struct uftrace_record *record;
    return !pcs_uftrace.estimates && pcs_uftrace_record(pcs_os_thread_self(), &record) ? record
                                                                                       : NULL;
}

static bool mute(bool muted)
{
    struct uftrace_record *record = own_record();
    if (!record)
        return false;
    bool was_muted = record->inside;
    muted_here = muted && (muted_here || !was_muted);
    record->inside = muted;
    return was_muted;
}

static bool is_busy(void)
{
    const struct uftrace_record *record = own_record();
    return record && record->inside;
}

static bool is_unwinding(void)
{
    const struct uftrace_record *record = own_record();
    return record && record->in_exception;
}

/* Twice the number of entries that will stay, plus one if the stack is being unwound. */
static uintptr_t mark(uintptr_t sp)
{
    struct entries entries = {.record = own_record()};
    if (!entries.record)
        return 0;
    int count = count_entries(entries.record);
    while (count && (is_dummy(&entries, count - 1) ||
                     sp - (uintptr_t)key_at(&entries, count - 1) - 1 < PCS_PAGE))
        count--;
    return 2 * (uintptr_t)count + entries.record->in_exception;
}

/* With a link register, an entry's slot need not be where the address is now. */
static bool list(struct pcs_listing *listing)
{
    struct entries entries;
    if (PCS_LINK_REGISTER ||
        !get_entries(&(pcslot_query){.thread = pcs_os_thread_self()}, &entries) ||
        entries.unwinding || entries.changing)
        return false;
    *listing = (struct pcs_listing){entries.count ? entries.record->entries : NULL,
                                    (size_t)entries.count * pcs_uftrace.entry_size,
                                    pcs_uftrace.entry_size};
    const uintptr_t *dummy = entries.count ? &entries.record->dummy_slot : NULL;
    uintptr_t lowest = UINTPTR_MAX;
    for (size_t at = 0; at < listing->size; at += listing->stride) {
        const uintptr_t *slot = ((struct uftrace_entry *)(void *)(listing->oldest + at))->slot;
        if (slot == dummy || (uintptr_t)slot - 1 >= lowest)
            return false;
        lowest = (uintptr_t)slot;
    }
    return true;
}

void pcs_uftrace_init(void)
{
    static const pcslot_resolver resolver = {
        .size = sizeof resolver,
        .name = "uftrace",
        .resolve = resolve,
        .rewritten = rewritten,
        .flags = PCSLOT_RESOLVER_ANY_THREAD,
    };
    static const struct pcs_built_in operations = {mute, is_busy, is_unwinding, mark, list};
    if (pcs_uftrace_read_image())
        pcs_resolver_build_in(&resolver, &operations);
}

/* Finds a thread's record, and checks our idea of its layout against libmcount itself.
 *
 * libmcount exports two functions that restore and hook every slot of the calling thread. They are
 * run on a made-up record and entries, whose slots are locals here. If they write exactly what our
 * layout predicts, it is right. This happens in the first walk, as libmcount may not have started
 * when we do. Until it has, every question probes again. */
#include "uftrace.h"

#include <pthread.h>
#include <signal.h>

/* libmcount makes its key at start-up, so it is among those that glibc stores without malloc. */
#define EARLY_KEYS 32
#define SPARE_RECORD_WORDS 12

enum verdict {
    UNKNOWN,
    UNPLACED, /* the layout is right, but no traced thread has shown where its record is */
    VERIFIED,
    REFUTED
};

static _Atomic enum verdict verdict;
static _Atomic pthread_key_t record_key; /* set before the verdict is UNPLACED */
static struct uftrace_record *_Atomic single_record;

static struct uftrace_record *locate(pcslot_thread thread)
{
    if (pcs_uftrace.thread_local)
        return (struct uftrace_record *)(thread + pcs_uftrace.record_offset);
    for (pthread_key_t key = 0; key < EARLY_KEYS && !single_record; key++) {
        void *value = pthread_getspecific(key);
        if (uftrace_span_has(&pcs_uftrace.data, (uintptr_t)value))
            single_record = value;
    }
    return single_record;
}

void pcs_uftrace_make_up(uintptr_t *entries, volatile uintptr_t *const *slots,
                         const uintptr_t *stashes)
{
    for (size_t i = 0; i < UFTRACE_PROBE_ENTRIES; i++) {
        volatile uintptr_t *entry = entries + i * pcs_uftrace.entry_size / PCS_WORD;
        /* Every word is a harmless pointer, in case libmcount reads others than we think. */
        for (size_t word = 0; word < UFTRACE_MAX_ENTRY_WORDS; word++)
            entry[word] = (uintptr_t)slots[i];
        entry[1] = stashes[i];
    }
}

void pcs_uftrace_run_on(volatile struct uftrace_record *record, void *entries, int count,
                        void (*function)(void))
{
    int depth = record->depth;
    char *array = record->entries;
    record->depth = count;
    record->entries = entries;
    function();
    record->depth = depth;
    record->entries = array;
}

/* libmcount finds the record through a key, so each key in turn is pointed at a made-up one. The
 * others are cleared meanwhile, so the real slots are never touched. Should libmcount look for the
 * entries in another word than we think, it finds a decoy. */
static bool probe_keys(void)
{
    uintptr_t decoy[UFTRACE_MAX_ENTRY_WORDS];
    uintptr_t scratch;
    struct {
        struct uftrace_record record;
        uintptr_t *spare[SPARE_RECORD_WORDS];
    } made_up = {.record = {.inside = true, .dummy_slot = (uintptr_t)decoy}};
    for (size_t i = 0; i < PCS_COUNT(decoy); i++)
        decoy[i] = (uintptr_t)&scratch;
    for (size_t i = 0; i < PCS_COUNT(made_up.spare); i++)
        made_up.spare[i] = decoy;

    void *values[EARLY_KEYS];
    for (pthread_key_t key = 0; key < EARLY_KEYS; key++) {
        values[key] = pthread_getspecific(key);
        if (values[key])
            pthread_setspecific(key, NULL);
    }
    bool agrees = false;
    for (pthread_key_t key = 0; key < EARLY_KEYS && !agrees; key++) {
        if (pthread_setspecific(key, &made_up) != 0)
            continue;
        agrees = pcs_uftrace_probe(&made_up.record);
        pthread_setspecific(key, NULL);
        if (agrees)
            record_key = key;
    }
    for (pthread_key_t key = 0; key < EARLY_KEYS; key++)
        if (values[key])
            pthread_setspecific(key, values[key]);
    return agrees;
}

static bool is_in_use(const struct uftrace_record *record)
{
    return record && (record->tid || record->depth || record->entries);
}

static bool has_array(const struct uftrace_record *record)
{
    return record->entries && pcs_is_word(record->entries) && pcs_os_readable(record->entries);
}

/* The single-threaded builds use no key, so there the real record is borrowed. */
static enum verdict probe_single(struct uftrace_record *record)
{
    if (!is_in_use(record))
        return UNKNOWN;
    if (!has_array(record))
        return record->inside ? UNKNOWN : REFUTED;
    if (pcs_uftrace_probe(record))
        return VERIFIED;
    if (!record->in_exception)
        pcs_uftrace.hook_slots(); /* it may have restored the real slots instead of ours */
    return REFUTED;
}

static enum verdict check_layout(struct uftrace_record *record)
{
    sigset_t all;
    sigset_t old;
    int saved_errno = pcs_os_errno();
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &old);
    enum verdict found = !pcs_uftrace.thread_local ? probe_single(record)
                         : probe_keys()            ? UNPLACED
                         : is_in_use(record)       ? REFUTED
                                                   : UNKNOWN;
    pthread_sigmask(SIG_SETMASK, &old, NULL);
    pcs_os_set_errno(saved_errno);
    return found;
}

/* A traced thread's key says where its record is. */
static enum verdict check_place(void)
{
    const void *own = pthread_getspecific(record_key);
    return !own ? UNPLACED : own == locate(pcs_os_thread_self()) ? VERIFIED : REFUTED;
}

static PCS_NOINLINE bool verify(pcslot_thread thread, struct uftrace_record *record)
{
    const struct uftrace_image *image = &pcs_uftrace;
    if (!image->snapshots || !image->trampoline_count || !image->restore_slots ||
        !image->hook_slots)
        return false;
    enum verdict before = verdict;
    enum verdict known = before == UNKNOWN ? check_layout(record) : before;
    if (known == UNPLACED)
        known = check_place();
    if (known != before)
        atomic_compare_exchange_strong(&verdict, &before, known);
    if (known == UNKNOWN) /* only the traced thread can find a single-threaded build's record */
        return record ? !record->entries : thread == pcs_os_thread_self();
    if (known == UNPLACED)
        return !record->entries || has_array(record);
    return known == VERIFIED;
}

bool pcs_uftrace_record(pcslot_thread thread, struct uftrace_record **record)
{
    struct uftrace_record *found = locate(thread);
    if (PCS_RELAXED(&verdict) != VERIFIED && !verify(thread, found))
        return false;
    *record = found && found->depth > 0 && found->entries ? found : NULL;
    return true;
}

/* Finds a thread's record, and checks our idea of its layout against libmcount itself.
 *
 * libmcount exports two functions that restore and hook every slot of the calling thread. They are
 * run on made-up entries, whose slots are locals here. If they write exactly what our layout
 * predicts, it is right. This happens once, in the first walk that meets a record, as libmcount may
 * not have started when we do. */
#include "uftrace.h"

#include <pthread.h>
#include <signal.h>

/* libmcount makes its key at start-up, so it is among those that glibc stores without malloc. */
#define EARLY_KEYS 32
#define PROBE_ENTRIES 2
#define MAX_ENTRY_WORDS 64

enum verdict {
    UNKNOWN,
    VERIFIED,
    REFUTED
};

static _Atomic enum verdict verdict;
static struct uftrace_record *_Atomic single_record;

static bool is_in(const struct pcs_span *span, const void *address)
{
    return (const uint8_t *)address >= span->start && (const uint8_t *)address < span->end;
}

static struct uftrace_record *locate(pcslot_thread thread)
{
    if (pcs_uftrace.thread_local)
        return (struct uftrace_record *)(thread + pcs_uftrace.record_offset);
    for (pthread_key_t key = 0; key < EARLY_KEYS && !single_record; key++) {
        void *value = pthread_getspecific(key);
        if (is_in(&pcs_uftrace.data, value))
            single_record = value;
    }
    return single_record;
}

/* Runs both functions on `count` entries. The C library is not called meanwhile, as uftrace may be
 * tracing those calls. */
static bool probe(struct uftrace_record *record, int count)
{
    uintptr_t entries[PROBE_ENTRIES * MAX_ENTRY_WORDS] = {0};
    volatile uintptr_t slots[PROBE_ENTRIES] = {0};
    for (int i = 0; i < count; i++) {
        uintptr_t *entry = entries + (size_t)i * pcs_uftrace.entry_size / PCS_WORD;
        /* Every word is a harmless pointer, in case libmcount reads others than we think. */
        for (size_t word = 0; word < MAX_ENTRY_WORDS; word++)
            entry[word] = (uintptr_t)&slots[i];
        entry[1] = (uintptr_t)&entries[PCS_COUNT(entries) - 1 - (size_t)i];
    }
    volatile struct uftrace_record *real = record;
    int depth = real->depth;
    char *array = real->entries;
    real->depth = count;
    real->entries = (char *)entries;
    bool agrees = true;
    pcs_uftrace.restore_slots();
    for (int i = 0; i < count; i++)
        agrees &= slots[i] == (uintptr_t)&entries[PCS_COUNT(entries) - 1 - (size_t)i];
    if (agrees)
        pcs_uftrace.hook_slots();
    real->depth = depth;
    real->entries = array;
    for (int i = 0; i < count; i++)
        agrees &= pcs_uftrace_is_trampoline(slots[i]);
    return agrees;
}

static bool probe_all(struct uftrace_record *own)
{
    return probe(own, 1) && probe(own, PROBE_ENTRIES);
}

/* libmcount finds the record through its key. A thread that was never traced has not set it, and
 * then each key that is free on this thread gets a turn. */
static bool probe_with_key(struct uftrace_record *own)
{
    if (own->entries)
        return probe_all(own);
    bool agrees = false;
    bool inside = own->inside;
    own->inside = true;
    for (pthread_key_t key = 0; key < EARLY_KEYS && !agrees; key++) {
        if (!pthread_getspecific(key) && pthread_setspecific(key, own) == 0) {
            agrees = probe_all(own);
            pthread_setspecific(key, NULL);
        }
    }
    own->inside = inside;
    return agrees;
}

static bool is_plausible(const struct uftrace_record *record)
{
    const struct uftrace_entry *first = (const void *)record->entries;
    return record->depth > 0 && pcs_is_word(first) && pcs_os_readable(first) &&
           pcs_is_word(first->slot);
}

static enum verdict verify(const struct uftrace_record *record)
{
    if (!is_plausible(record))
        return record->inside ? UNKNOWN : REFUTED;
    sigset_t all;
    sigset_t old;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &old);
    int saved_errno = pcs_os_errno();
    bool agrees = probe_with_key(locate(pcs_os_thread_self()));
    pcs_os_set_errno(saved_errno);
    pthread_sigmask(SIG_SETMASK, &old, NULL);
    return verdict = agrees ? VERIFIED : REFUTED;
}

bool pcs_uftrace_record(pcslot_thread thread, struct uftrace_record **record)
{
    const struct uftrace_image *image = &pcs_uftrace;
    enum verdict known = PCS_RELAXED(&verdict);
    if (known != VERIFIED && (known == REFUTED || !image->snapshots || !image->trampoline_count ||
                              !image->restore_slots || !image->hook_slots))
        return false;
    *record = locate(thread);
    if (*record && (!(*record)->depth || !(*record)->entries))
        *record = NULL;
    return !*record || known == VERIFIED || verify(*record) == VERIFIED;
}

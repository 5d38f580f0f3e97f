/* Fills, grows and empties the rule cache.
 *
 * The table starts at 64 KiB and grows fourfold, up to 16 MiB, when entries keep displacing each
 * other. Outgrown tables stay mapped, since a walk may still be reading one. */
#include "unwind/cache.h"

#include "code/code.h"
#include "unwind/trail.h"

#define FIRST_BUCKETS ((size_t)1 << PCS_CACHE_INDEX_BITS)
#define GROWTH_BITS 2
#define MAX_GROWTHS 4
#define GROWTHS_MASK 15u

_Atomic pcs_shape pcs_shapes[PCS_SHAPES];
_Atomic uint64_t pcs_trail[PCS_TRAIL_ENTRIES];

static _Alignas(64) struct pcs_cache_bucket first_table[FIRST_BUCKETS];
/* The table's address, with the number of growths in the low bits. */
static char *_Atomic table = (char *)first_table;
static _Atomic size_t evictions;
static _Atomic uint64_t epoch;

static size_t bucket_count(uintptr_t growths)
{
    return FIRST_BUCKETS << GROWTH_BITS * growths;
}

static char *take_table(struct pcs_view *view)
{
    char *current = PCS_ACQUIRE(&table);
    uintptr_t growths = (uintptr_t)current & GROWTHS_MASK;
    view->buckets = (struct pcs_cache_bucket *)(void *)(current - growths);
    view->mask = (bucket_count(growths) - 1) << PCS_BUCKET_BITS;
    return current;
}

static PCS_NOINLINE void forget_all(const struct pcs_view *view, uint64_t new_epoch)
{
    for (size_t i = 0; i <= view->mask >> PCS_BUCKET_BITS; i++)
        for (size_t way = 0; way < 2; way++)
            if (PCS_RELAXED(&view->buckets[i].ways[way]))
                PCS_SET_RELAXED(&view->buckets[i].ways[way], 0);
    for (size_t i = 0; i < PCS_TRAIL_ENTRIES; i++)
        if (PCS_RELAXED(&pcs_trail[i]))
            PCS_SET_RELAXED(&pcs_trail[i], 0);
    PCS_RELEASE(&epoch, new_epoch); /* others skip the work only once it is all done */
}

void pcs_view_open(struct pcs_view *view)
{
    take_table(view);
    for (size_t i = 0; i < PCS_WINDOWS; i++)
        view->windows[i].start = view->windows[i].size = 0;
    uint64_t wanted = PCS_ACQUIRE(&pcs_code_epoch);
    if (PCS_UNLIKELY(PCS_ACQUIRE(&epoch) != wanted))
        forget_all(view, wanted);
}

/* The shape's number, or 0 if the table of shapes is full. Real programs have a few dozen. */
static uint64_t intern(pcs_shape shape)
{
    uint64_t first = shape * 0x9e3779b97f4a7c15u >> (64 - PCS_CACHE_SHAPE_BITS);
    for (uint64_t step = 0; step < PCS_SHAPES; step++) {
        uint64_t number = (first + step) % PCS_SHAPES;
        if (!number)
            continue;
        pcs_shape there = PCS_ACQUIRE(&pcs_shapes[number]);
        if (!there && atomic_compare_exchange_strong(&pcs_shapes[number], &there, shape))
            return number;
        if (there == shape)
            return number;
    }
    return 0;
}

static void count_eviction(struct pcs_view *view, char *current)
{
    uintptr_t growths = (uintptr_t)current & GROWTHS_MASK;
    if (growths == MAX_GROWTHS || ++evictions != bucket_count(growths) / 8)
        return;
    size_t size = bucket_count(growths + 1) * sizeof *view->buckets;
    char *larger = pcs_os_map(size);
    if (larger && !atomic_compare_exchange_strong(&table, &current, larger + growths + 1))
        pcs_os_unmap(larger, size);
    evictions = 0;
}

void pcs_cache_put(struct pcs_view *view, uintptr_t pc, bool interrupted, struct pcs_rule rule)
{
    uint64_t words = rule.size / PCS_WORD;
    uint64_t shape =
        pc < PCS_ADDRESS_LIMIT && !(words >> PCS_CACHE_SIZE_BITS) ? intern(rule.shape) : 0;
    if (!shape)
        return;
    char *current = take_table(view);
    uint64_t key = pcs_view_key(view->windows, pc) | (interrupted ? PCS_KEY_INTERRUPTED : 0);
    struct pcs_cache_bucket *bucket = pcs_view_bucket(view, key);
    uint64_t entry =
        key >> PCS_CACHE_INDEX_BITS << PCS_CACHE_TAG_SHIFT | shape << PCS_CACHE_SIZE_BITS | words;
    uint64_t newer = PCS_ACQUIRE(&bucket->ways[0]);
    if (newer == entry)
        return;
    bool evicts = PCS_RELAXED(&bucket->ways[1]) != 0;
    PCS_RELEASE(&bucket->ways[1], newer);
    PCS_RELEASE(&bucket->ways[0], entry);
    if (evicts)
        count_eviction(view, current);
}

/* Each block follows a word that is 0 until the block is complete, and then the size of both. A
 * block never wraps round: padding fills the end. */
#include "sample/ring.h"

#include "os/os.h"

#define HEADER sizeof(uint64_t)
#define PADDING 1u
#define PREFETCHED 1536u

static _Atomic uint64_t *header_at(const struct pcs_ring *ring, uint64_t position)
{
    return (_Atomic uint64_t *)(ring->bytes + (position & (ring->size - 1)));
}

bool pcs_ring_init(struct pcs_ring *ring, size_t size)
{
    ring->bytes = pcs_os_map(size);
    ring->size = size;
    if (ring->bytes) /* take the page faults here, and not in a handler */
        memset(ring->bytes, 0, size);
    return ring->bytes != NULL;
}

void pcs_ring_free(struct pcs_ring *ring)
{
    if (ring->bytes)
        pcs_os_unmap(ring->bytes, ring->size);
}

void pcs_ring_prefetch(const struct pcs_ring *ring)
{
    uint64_t head = PCS_RELAXED(&ring->head);
    for (size_t ahead = 0; ring->bytes && ahead < PREFETCHED; ahead += PCS_CACHE_LINE)
        __builtin_prefetch(ring->bytes + ((head + ahead) & (ring->size - 1)), 1);
}

bool pcs_ring_write(struct pcs_ring *ring, const void *block, size_t size)
{
    uint64_t total = HEADER + size;
    for (;;) {
        /* Pairs with the release in pcs_ring_pop. Read first, it cannot be ahead of `head`. */
        uint64_t tail = PCS_ACQUIRE(&ring->tail);
        uint64_t head = PCS_RELAXED(&ring->head);
        uint64_t to_end = ring->size - (head & (ring->size - 1));
        uint64_t taken = total <= to_end ? total : to_end;
        if (total > ring->size)
            return false;
        if (head + taken - tail > ring->size) {
            if (tail == PCS_RELAXED(&ring->tail))
                return false;
        } else if (atomic_compare_exchange_weak(&ring->head, &head, head + taken)) {
            _Atomic uint64_t *header = header_at(ring, head);
            if (taken == total)
                memcpy((char *)header + HEADER, block, size);
            /* Pairs with the acquire in pcs_ring_peek. */
            PCS_RELEASE(header, taken == total ? total : taken | PADDING);
            if (taken == total)
                return true;
        }
    }
}

const void *pcs_ring_peek(struct pcs_ring *ring, uint64_t until)
{
    while (PCS_RELAXED(&ring->tail) < until) {
        _Atomic uint64_t *header = header_at(ring, PCS_RELAXED(&ring->tail));
        uint64_t word = PCS_ACQUIRE(header);
        if (!(word & PADDING))
            return word ? (char *)header + HEADER : NULL;
        pcs_ring_pop(ring);
    }
    return NULL;
}

void pcs_ring_pop(struct pcs_ring *ring)
{
    uint64_t tail = PCS_RELAXED(&ring->tail);
    _Atomic uint64_t *header = header_at(ring, tail);
    uint64_t size = PCS_RELAXED(header) & ~(uint64_t)PADDING;
    memset((void *)header, 0, size);
    PCS_RELEASE(&ring->tail, tail + size);
}

void pcs_ring_reset(struct pcs_ring *ring)
{
    for (; ring->tail < ring->head; ring->tail += HEADER)
        *header_at(ring, ring->tail) = 0;
}

/* A bounded queue of blocks. Any number of signal handlers write, without a lock, and one thread at
 * a time reads. A writer that is held up delays the reader, but no other writer. */
#ifndef PCS_RING_H
#define PCS_RING_H

#include "internal.h"

#pragma GCC visibility push(hidden)

#define PCS_CACHE_LINE 64u

struct pcs_ring {
    char *bytes;           /* zero, except between tail and head */
    size_t size;           /* a power of two */
    _Atomic uint64_t head; /* how many bytes were ever reserved */
    _Atomic uint64_t tail; /* and read */
};

bool pcs_ring_init(struct pcs_ring *ring, size_t size);
void pcs_ring_free(struct pcs_ring *ring);

/* Starts to fetch the memory that the next block will take, if the ring has any. Signal-safe. */
void pcs_ring_prefetch(const struct pcs_ring *ring);
/* Whether there was room. The size is a multiple of 8. Signal-safe. */
bool pcs_ring_write(struct pcs_ring *ring, const void *block, size_t size);
/* The oldest block, if it is complete and was reserved before the head was at `until`. */
const void *pcs_ring_peek(struct pcs_ring *ring, uint64_t until);
void pcs_ring_pop(struct pcs_ring *ring);
/* Drops everything, unfinished blocks too. There must be no writer. */
void pcs_ring_reset(struct pcs_ring *ring);

#pragma GCC visibility pop

#endif

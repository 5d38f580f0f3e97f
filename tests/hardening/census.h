/* What a process holds. */
#ifndef TESTS_CENSUS_H
#define TESTS_CENSUS_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

enum holding {
    DESCRIPTORS,
    THREADS,
    TIMERS,
    FILES, /* in the current directory */
    FILE_MAPPINGS,
    BLOCKED_SIGNALS,
    /* Caches count in these three. */
    MAPPED_PAGES,
    HEAP_BLOCKS,
    POOL_BLOCKS,
    HOLDINGS
};

#define FIRST_CACHED MAPPED_PAGES

struct census {
    long of[HOLDINGS];
};

extern atomic_long heap_blocks, pool_blocks;

struct census take_census(void);
/* Ends the process if it holds more than `before` of any holding below `end`. */
void check_holds_no_more(const struct census *before, enum holding end);

#endif

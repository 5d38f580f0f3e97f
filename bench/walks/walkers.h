/* Each way to walk the calling thread's stack, behind one signature. */
#ifndef BENCH_WALKERS_H
#define BENCH_WALKERS_H

#include "../bench.h"

/* For the functions that lie between a frame-pointer chase and the frames that it walks. */
#define KEEP_FRAME_POINTER() __asm__ volatile("" : : "r"(__builtin_frame_address(0)))

struct walker {
    /* Stores a word for each frame, starting with its own, and gives their number. */
    size_t (*walk)(void **out, size_t max);
    bool gives_slots; /* and not pcs. The first frame has none. */
};

extern const struct walker by_backtrace, by_backtrace_slots, by_iterator;
extern const struct walker by_unw_backtrace, by_unw_step, by_glibc, by_frame_pointers;

/* Walks at most `max` frames, and keeps the pcs from the caller's caller outwards. */
size_t callers(const struct walker *walker, void **pcs, size_t max);

#endif

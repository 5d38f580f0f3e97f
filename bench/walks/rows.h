/* The rows of the walk benchmark. Each needs a process of its own. */
#ifndef BENCH_ROWS_H
#define BENCH_ROWS_H

#include "paths.h"
#include "walkers.h"

/* Room for a walk at DEPTH, with the benchmark's frames at either end. */
#define MAX_FRAMES (DEPTH + 32)
/* libunwind empties its cache each time that it enlarges it, so one pass leaves it cold. */
#define WARMING_PASSES 5

/* repeated.c */
void row_same(void);
void row_iterator(void);
void row_others(void);
void row_hooked(void);
void row_uftrace(void);
void row_dlopen(void);
void row_deep(void);
/* The frames that uftrace is told to trace are those called from here. */
void follow_traced(const struct step *path);

/* varied.c */
void row_random(void);
void row_sites(void);
void row_threads(void);

/* cold.c */
void row_cold(void);
void row_memory(void);
/* What row_cold() starts this program again for, with one of these arguments. */
void first_walk(const struct walker *first);
#define FIRST_OURS "--first-pcslot"
#define FIRST_THEIRS "--first-libunwind"

#endif

/* What the benchmarks share: timing, and a table of rows with their ratios to a peer.
 *
 * With --quick a benchmark runs each case a few times, for its checks of the results. */
#ifndef BENCH_H
#define BENCH_H

#include "check.h"

#include <stdbool.h>

extern bool quick;

void bench_start(int argc, char **argv);
double now_ns(void);

/* Nanoseconds for one call of `work`: the best of several batches of some milliseconds each. */
double measure(void (*work)(void));

void table(const char *title, const char *unit);
void row(const char *name, double value);
/* How many times smaller `ours` is than `peer`, beside the least that is wanted. */
void ratio(const char *name, double peer, double ours, double target);

/* Calls `top` below `depth` frames of several functions and sizes, without frame pointers. */
void at_depth(int depth, void (*top)(void));

#endif

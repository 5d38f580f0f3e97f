/* Shared between the POSIX files that serve code events. */
#ifndef PCS_EVENTS_PROCESS_H
#define PCS_EVENTS_PROCESS_H

#include "os/files.h"

#pragma GCC visibility push(hidden)

/* The main thread's state letter, the number of threads, and the start in ticks since boot. */
bool pcs_process_stat(char *state, long *threads, uint64_t *started);

#pragma GCC visibility pop

#endif

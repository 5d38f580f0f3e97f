/* Shared between the sampling_*.c files. */
#ifndef PCS_SAMPLING_POSIX_H
#define PCS_SAMPLING_POSIX_H

#include "os/sampling.h"
#include "tasks_posix.h"

#pragma GCC visibility push(hidden)

/* A timer's signal carries this plus the seat. */
#define PCS_TIMER_MARK 0x70637300

int pcs_seat_signal(unsigned seat);
bool pcs_seat_has_perf(unsigned seat);

#pragma GCC visibility pop

#endif

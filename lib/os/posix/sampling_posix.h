/* Shared between the sampling_*.c files. */
#ifndef PCS_SAMPLING_POSIX_H
#define PCS_SAMPLING_POSIX_H

#include "os/sampling.h"

#pragma GCC visibility push(hidden)

/* A timer's signal carries this plus the seat. */
#define PCS_TIMER_MARK 0x70637300

int pcs_seat_signal(unsigned seat);
bool pcs_seat_has_perf(unsigned seat);

/* Whether the process's first thread has ended. The system lists it until all have. */
bool pcs_leader_ended(pcs_id process);

pcslot_status pcs_status_of_errno(int error);

#pragma GCC visibility pop

#endif

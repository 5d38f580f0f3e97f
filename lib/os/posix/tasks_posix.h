/* What tasks.c gives the other files of the POSIX backend. */
#ifndef PCS_TASKS_POSIX_H
#define PCS_TASKS_POSIX_H

#include "os/tasks.h"

#pragma GCC visibility push(hidden)

/* 0 if it cannot be told. */
size_t pcs_thread_count(pcs_id process);
/* Whether the process's first thread has ended. The system lists it until all have. */
bool pcs_leader_ended(pcs_id process);

pcslot_status pcs_status_of_errno(int error);

#pragma GCC visibility pop

#endif

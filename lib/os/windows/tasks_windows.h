/* What tasks.c and tasks_helper.c give the files for sampling and for code events. */
#ifndef PCS_TASKS_WINDOWS_H
#define PCS_TASKS_WINDOWS_H

#include "nt.h"
#include "os/tasks.h"

#pragma GCC visibility push(hidden)

#define PCS_NS_PER_UNIT 100u /* of the system's times and intervals */

PCS_INLINE uint64_t pcs_units_of(FILETIME time)
{
    return (uint64_t)time.dwHighDateTime << 32 | time.dwLowDateTime;
}

PCS_INLINE pcs_procedure pcs_ntdll_once(_Atomic pcs_procedure *found, const char *name)
{
    if (!atomic_load(found))
        atomic_store(found, pcs_ntdll(name));
    return atomic_load(found);
}

/* A process that has not ended. */
pcslot_status pcs_process_open(pcs_id process, DWORD access, HANDLE *handle);
/* A thread of that process that has not ended. */
pcslot_status pcs_thread_open(pcs_id process, pcs_id thread, DWORD access, HANDLE *handle);

/* Starts a helper. NULL if the system refuses. */
HANDLE pcs_helper_spawn(LPTHREAD_START_ROUTINE routine, void *argument);
/* Waits for it to end, and closes the handle. */
void pcs_helper_join(HANDLE thread);
/* Whether it is a helper, of any process. */
bool pcs_is_helper(HANDLE thread);

/* For a helper, which must then end. It looks only if `*next_check` has come, and moves that on.
 * Only the first call takes the loader's lock. */
bool pcs_only_helpers_are_left(uint64_t *next_check);

#pragma GCC visibility pop

#endif

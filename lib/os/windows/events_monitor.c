/* The monitor and the fence that code events use. */
#include "os/files.h"
#include "tasks_windows.h"

#define NS_PER_MS 1000000u

static SRWLOCK lock = SRWLOCK_INIT;
static CONDITION_VARIABLE condition = CONDITION_VARIABLE_INIT;

void pcs_os_fence_all_threads(void)
{
    FlushProcessWriteBuffers();
}

void pcs_os_monitor_enter(void)
{
    AcquireSRWLockExclusive(&lock);
}

void pcs_os_monitor_leave(void)
{
    ReleaseSRWLockExclusive(&lock);
}

bool pcs_os_monitor_wait(uint64_t deadline)
{
    uint64_t now = pcs_os_now();
    if (now >= deadline)
        return false;
    uint64_t ms = (deadline - now) / NS_PER_MS + 1;
    SleepConditionVariableSRW(&condition, &lock, ms < MAXLONG ? (DWORD)ms : MAXLONG, 0);
    return pcs_os_now() < deadline;
}

void pcs_os_monitor_notify(void)
{
    WakeAllConditionVariable(&condition);
}

/* A DLL's destructors run after the other threads have been killed. */
bool pcs_os_monitor_is_abandoned(void)
{
    BOOLEAN(NTAPI * is_ending)
    (void) = (BOOLEAN(NTAPI *)(void))pcs_ntdll("RtlDllShutdownInProgress");
    if (!is_ending || !is_ending())
        return false;
    if (!TryAcquireSRWLockExclusive(&lock))
        return true;
    ReleaseSRWLockExclusive(&lock);
    return false;
}

/* There is no fork. */
void pcs_os_monitor_on_fork(void (*repair)(void))
{
    (void)repair;
}

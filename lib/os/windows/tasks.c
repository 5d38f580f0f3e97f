/* Processes and their threads. */
#include "tasks_windows.h"

#define STATUS_NO_MORE_THREADS ((LONG)0x8000001a)

typedef LONG(NTAPI *next_thread_fn)(HANDLE process, HANDLE previous, ACCESS_MASK access,
                                    ULONG attributes, ULONG flags, HANDLE *next);

pcs_id pcs_os_own_process(void)
{
    return (pcs_id)GetCurrentProcessId();
}

pcs_id pcs_os_own_thread(void)
{
    return (pcs_id)GetCurrentThreadId();
}

pcs_id pcs_os_id_of_thread(pcslot_thread thread)
{
    bool exists = thread <= INT32_MAX && pcs_os_thread_exists(pcs_os_own_process(), (pcs_id)thread);
    return exists ? (pcs_id)thread : 0;
}

static pcslot_status why_not_opened(void)
{
    switch (GetLastError()) {
    case ERROR_ACCESS_DENIED:
        return PCSLOT_ERR_PERMISSION;
    case ERROR_INVALID_PARAMETER:
        return PCSLOT_ERR_NO_PROCESS;
    default:
        return PCSLOT_ERR_SYSTEM;
    }
}

/* An object outlives its task for as long as anyone has a handle. */
static pcslot_status keep_if_alive(HANDLE *handle, bool is_the_one)
{
    if (is_the_one && WaitForSingleObject(*handle, 0) == WAIT_TIMEOUT)
        return PCSLOT_OK;
    CloseHandle(*handle);
    *handle = NULL;
    return PCSLOT_ERR_NO_PROCESS;
}

/* The system ignores the low bits of an id, so what it has opened is checked. */
pcslot_status pcs_process_open(pcs_id process, DWORD access, HANDLE *handle)
{
    *handle = OpenProcess(access | PROCESS_QUERY_LIMITED_INFORMATION | SYNCHRONIZE, FALSE,
                          (DWORD)process);
    return *handle ? keep_if_alive(handle, GetProcessId(*handle) == (DWORD)process)
                   : why_not_opened();
}

pcslot_status pcs_thread_open(pcs_id process, pcs_id thread, DWORD access, HANDLE *handle)
{
    *handle =
        OpenThread(access | THREAD_QUERY_LIMITED_INFORMATION | SYNCHRONIZE, FALSE, (DWORD)thread);
    return *handle ? keep_if_alive(handle, GetThreadId(*handle) == (DWORD)thread &&
                                               GetProcessIdOfThread(*handle) == (DWORD)process)
                   : why_not_opened();
}

/* In the units of a FILETIME. */
pcslot_status pcs_os_process_birth(pcs_id process, uint64_t *birth)
{
    HANDLE handle;
    pcslot_status status = pcs_process_open(process, 0, &handle);
    if (status != PCSLOT_OK)
        return status;
    FILETIME times[4];
    if (GetProcessTimes(handle, &times[0], &times[1], &times[2], &times[3]))
        *birth = pcs_units_of(times[0]);
    else
        status = PCSLOT_ERR_SYSTEM;
    CloseHandle(handle);
    return status;
}

bool pcs_os_process_ended(pcs_id process)
{
    HANDLE handle;
    pcslot_status status = pcs_process_open(process, 0, &handle);
    if (status == PCSLOT_OK)
        CloseHandle(handle);
    return status == PCSLOT_ERR_NO_PROCESS;
}

bool pcs_os_thread_exists(pcs_id process, pcs_id thread)
{
    HANDLE handle;
    pcslot_status status = pcs_thread_open(process, thread, 0, &handle);
    if (status == PCSLOT_OK)
        CloseHandle(handle);
    return status != PCSLOT_ERR_NO_PROCESS;
}

void *pcs_os_id_hold(pcs_id thread)
{
    return OpenThread(SYNCHRONIZE, FALSE, (DWORD)thread);
}

void pcs_os_id_release(void *held)
{
    if (held)
        CloseHandle(held);
}

/* Counting them would cost as much as listing them. */
bool pcs_os_may_have_more_threads(pcs_id process, size_t known)
{
    (void)process;
    (void)known;
    return true;
}

/* The documented way, a Toolhelp snapshot, copies out every thread of the whole system. */
pcslot_status pcs_os_each_thread(pcs_id process, pcslot_status (*visit)(pcs_id thread, void *data),
                                 void *data)
{
    static _Atomic pcs_procedure found;
    next_thread_fn next_thread = (next_thread_fn)pcs_ntdll_once(&found, "NtGetNextThread");
    if (!next_thread)
        return PCSLOT_ERR_UNSUPPORTED;
    HANDLE handle;
    pcslot_status status = pcs_process_open(process, PROCESS_QUERY_INFORMATION, &handle);
    if (status != PCSLOT_OK)
        return status;
    HANDLE thread = NULL;
    do {
        HANDLE previous = thread;
        LONG result = next_thread(handle, previous, THREAD_QUERY_LIMITED_INFORMATION | SYNCHRONIZE,
                                  0, 0, &thread);
        if (previous)
            CloseHandle(previous);
        if (result < 0) {
            thread = NULL;
            status = result == STATUS_NO_MORE_THREADS ? PCSLOT_OK : PCSLOT_ERR_SYSTEM;
        } else if (WaitForSingleObject(thread, 0) == WAIT_TIMEOUT && !pcs_is_helper(thread)) {
            status = visit((pcs_id)GetThreadId(thread), data);
        }
    } while (thread && status == PCSLOT_OK);
    if (thread)
        CloseHandle(thread);
    CloseHandle(handle);
    return status;
}

/* What the library needs from Windows. */
#include "image.h"

#define TEB_LAST_ERROR 0x68
#define ALLOCATION_GRAIN ((size_t)64 << 10)

static SRWLOCK lock = SRWLOCK_INIT;

pcslot_status pcs_mcount_stay_loaded(void)
{
    HMODULE own;
    DWORD flags = GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_PIN;
    return GetModuleHandleExW(flags, (const void *)&lock, &own) ? PCSLOT_OK : PCSLOT_ERR_SYSTEM;
}

bool pcs_mcount_prepare(void)
{
    return true; /* there is no fork */
}

void pcs_mcount_lock(void)
{
    AcquireSRWLockExclusive(&lock);
}

void pcs_mcount_unlock(void)
{
    ReleaseSRWLockExclusive(&lock);
}

uint64_t pcs_mcount_now_ms(void)
{
    return GetTickCount64();
}

void pcs_mcount_nap(void)
{
    Sleep(1);
}

/* It interrupts every processor that runs the process, and returning from that serialises. */
bool pcs_mcount_barrier(void)
{
    FlushProcessWriteBuffers();
    return true;
}

void pcs_mcount_undisturbed(void (*function)(int *errno_place))
{
    DWORD error = GetLastError();
    function((int *)(pcs_arch_thread_pointer() + TEB_LAST_ERROR));
    SetLastError(error);
}

uint64_t pcs_mcount_thread_name(void)
{
    return GetCurrentThreadId();
}

bool pcs_mcount_thread_has_ended(uint64_t name)
{
    if (!name)
        return false;
    HANDLE thread = OpenThread(SYNCHRONIZE | THREAD_QUERY_LIMITED_INFORMATION, FALSE, (DWORD)name);
    if (!thread)
        return GetLastError() == ERROR_INVALID_PARAMETER;
    bool ended = WaitForSingleObject(thread, 0) == WAIT_OBJECT_0 ||
                 GetProcessIdOfThread(thread) != GetCurrentProcessId();
    CloseHandle(thread);
    return ended;
}

void *pcs_mcount_map(size_t size)
{
    return VirtualAlloc(NULL, size, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE);
}

size_t pcs_mcount_page_size(void)
{
    return ALLOCATION_GRAIN;
}

bool pcs_mcount_map_at(uintptr_t start, size_t size)
{
    return VirtualAlloc((void *)start, size, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE) != NULL;
}

bool pcs_mcount_make_code(void *start, size_t size)
{
    DWORD before;
    return VirtualProtect(start, size, PAGE_EXECUTE_READ, &before) &&
           FlushInstructionCache(GetCurrentProcess(), start, size);
}

void pcs_mcount_unmap(void *start, size_t size)
{
    (void)size;
    VirtualFree(start, 0, MEM_RELEASE);
}

pcs_shortcut_fn *pcs_mcount_find_shortcut(void)
{
    return NULL;
}

/* It is called only while unwinding, which longjmp does too. */
EXCEPTION_DISPOSITION pcs_mcount_handler(EXCEPTION_RECORD *record, void *frame, CONTEXT *context,
                                         void *dispatch);
__attribute__((used)) EXCEPTION_DISPOSITION
pcs_mcount_handler(EXCEPTION_RECORD *record, void *frame, CONTEXT *context, void *dispatch)
{
    (void)record, (void)frame, (void)context, (void)dispatch;
    pcs_mcount_unwinding();
    return ExceptionContinueSearch;
}

/* Writes to code that other threads may be running, with no page ever writable and executable.
 *
 * The page is made writable for a moment. A thread that runs it just then faults, and a handler
 * makes it executable again; if that comes first, the write faults, and the handler makes it
 * writable. So nobody waits for anybody. Suspending the other threads instead could deadlock with a
 * sampler or a collector that is suspending this one.
 *
 * In a static link, this code could share a page with an entry. So what runs meanwhile has a
 * section of its own, and calls nothing but the system's DLLs. */
#include "image.h"

#define APART __attribute__((section(".pcspoke"), noinline))

/* The first word of an access violation. */
enum {
    WRITING = 1,
    EXECUTING = 8
};

static volatile uintptr_t low_end;
static volatile uintptr_t high_end; /* 0 unless a module is being patched */
static volatile DWORD writer;

PCS_INLINE bool protect(uintptr_t address, DWORD protection)
{
    DWORD before;
    return VirtualProtect((void *)address, 1, protection, &before);
}

PCS_INLINE DWORD protection_of(uintptr_t address)
{
    MEMORY_BASIC_INFORMATION region;
    return VirtualQuery((const void *)address, &region, sizeof region) ? region.Protect : 0;
}

PCS_INLINE bool mend(uintptr_t access, uintptr_t address)
{
    if (address < high_end && address >= low_end)
        return access == EXECUTING ? protect(address, PAGE_EXECUTE_READ)
                                   : access == WRITING && GetCurrentThreadId() == writer &&
                                         protect(address, PAGE_READWRITE);
    /* The fault may be older than the end of the patching, which is why the handler stays. */
    return access == EXECUTING && protection_of(address) == PAGE_EXECUTE_READ;
}

static APART LONG WINAPI on_exception(EXCEPTION_POINTERS *exception)
{
    const EXCEPTION_RECORD *record = exception->ExceptionRecord;
    if (record->ExceptionCode != EXCEPTION_ACCESS_VIOLATION || record->NumberParameters < 2)
        return EXCEPTION_CONTINUE_SEARCH;
    DWORD error = GetLastError();
    bool mended = mend(record->ExceptionInformation[0], record->ExceptionInformation[1]);
    SetLastError(error);
    return mended ? EXCEPTION_CONTINUE_EXECUTION : EXCEPTION_CONTINUE_SEARCH;
}

/* The bytes lie in one page. */
static APART bool overwrite(uintptr_t address, const uint8_t *bytes, size_t size)
{
    DWORD protection = protection_of(address);
    bool writable = protection == PAGE_EXECUTE_READWRITE || protection == PAGE_EXECUTE_WRITECOPY;
    if (!writable && !protect(address, PAGE_READWRITE))
        return false;
    for (size_t i = 0; i < size; i++)
        ((volatile uint8_t *)address)[i] = bytes[i];
    return writable || protect(address, PAGE_EXECUTE_READ);
}

bool pcs_poke_begin(uintptr_t low, uintptr_t high)
{
    static void *handler;
    if (!handler)
        handler = AddVectoredExceptionHandler(TRUE, on_exception);
    if (!handler)
        return false;
    writer = GetCurrentThreadId();
    low_end = low & -(uintptr_t)PCS_PAGE;
    high_end = (high + PCS_PAGE - 1) & -(uintptr_t)PCS_PAGE;
    return true;
}

bool pcs_poke(uintptr_t address, const void *bytes, size_t size)
{
    size_t room = PCS_PAGE - address % PCS_PAGE;
    size_t first = size < room ? size : room;
    return overwrite(address, bytes, first) &&
           (first == size ||
            overwrite(address + first, (const uint8_t *)bytes + first, size - first));
}

void pcs_poke_end(void)
{
    FlushInstructionCache(GetCurrentProcess(), (void *)low_end, high_end - low_end);
    high_end = 0;
}

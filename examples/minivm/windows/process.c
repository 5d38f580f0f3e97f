/* Traps, limits and streams of a Windows process. */
#define _WIN32_WINNT 0x0602 /* Windows 8, for GetCurrentThreadStackLimits() */

#include "../support.h"
#include "../system.h"

#include <string.h>
#include <windows.h>

static const char *trap_message;

/* A vectored handler, as the system cannot unwind from poison to a frame's handler. */
static LONG CALLBACK report_trap(EXCEPTION_POINTERS *exception)
{
    if (exception->ExceptionRecord->ExceptionCode == EXCEPTION_BREAKPOINT) {
        DWORD written;
        WriteFile(GetStdHandle(STD_ERROR_HANDLE), trap_message, (DWORD)strlen(trap_message),
                  &written, NULL);
        TerminateProcess(GetCurrentProcess(), EXIT_RUNTIME);
    }
    return EXCEPTION_CONTINUE_SEARCH;
}

void process_report_traps(const char *message)
{
    trap_message = message;
    AddVectoredExceptionHandler(0, report_trap);
}

size_t process_stack_size(void)
{
    ULONG_PTR low, high;
    GetCurrentThreadStackLimits(&low, &high);
    return high - low;
}

void process_seize_stream(FILE *stream)
{
    _lock_file(stream);
}

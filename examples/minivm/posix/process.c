/* Traps, limits and streams of a POSIX process. */
#include "../support.h"
#include "../system.h"

#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

static const char *trap_message;

static void report_trap(int signal_number)
{
    (void)signal_number;
    (void)!write(STDERR_FILENO, trap_message, strlen(trap_message));
    _exit(EXIT_RUNTIME);
}

void process_report_traps(const char *message)
{
    trap_message = message;
    signal(SIGTRAP, report_trap);
}

size_t process_stack_size(void)
{
    struct rlimit limit;
    return getrlimit(RLIMIT_STACK, &limit) == 0 ? limit.rlim_cur : SIZE_MAX;
}

void process_seize_stream(FILE *stream)
{
    flockfile(stream);
}

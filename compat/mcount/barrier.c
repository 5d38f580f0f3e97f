/* The barrier that one thread runs for all, so that traced calls need none. */
#include "private.h"

#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <unistd.h>

/* glibc has it since 2.32. */
extern char single_threaded __asm__("__libc_single_threaded") __attribute__((weak));

bool pcs_mcount_barrier(void)
{
    return (&single_threaded && single_threaded) ||
           (syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED_SYNC_CORE, 0, 0) ==
                0 &&
            syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED_SYNC_CORE, 0, 0) == 0);
}

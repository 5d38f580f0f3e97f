/* Writes to code through /proc/self/mem, which needs no change of protection. */
#include "../private.h"

#include <fcntl.h>
#include <unistd.h>

static int memory;

bool pcs_poke_begin(uintptr_t low, uintptr_t high)
{
    (void)low, (void)high;
    memory = open("/proc/self/mem", O_RDWR | O_CLOEXEC);
    return memory >= 0;
}

bool pcs_poke(uintptr_t address, const void *bytes, size_t size)
{
    return pwrite(memory, bytes, size, (off_t)address) == (ssize_t)size;
}

void pcs_poke_end(void)
{
    close(memory);
}

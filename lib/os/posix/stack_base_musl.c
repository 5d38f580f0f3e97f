/* Where musl starts a stack, on x86-64. It has no unwind tables, so the two frames are known by
 * their code: each passes the result of main, or of a thread's function, to a call that ends it. */
#include "posix.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/auxv.h>

extern void start_main(void) __asm__("__libc_start_main");

static const struct pcs_module *shared_libc;

void pcs_stack_base_init(void)
{
    shared_libc = pcs_startup_find(getauxval(AT_BASE));
}

/* A program may have the same instructions. In a static one, musl's lie among its other functions.
 */
static bool is_in_libc(uintptr_t pc)
{
    if (shared_libc)
        return pcs_startup_find(pc) == shared_libc;
    return (uintptr_t)start_main - pc < 32 ||
           (pc > (uintptr_t)pthread_exit && pc < (uintptr_t)pthread_create);
}

static bool is_call(uintptr_t pc, const char *instructions, uintptr_t callee)
{
    size_t size = strlen(instructions);
    int32_t distance;
    if (strncmp((const char *)pc, instructions, size) != 0)
        return false;
    memcpy(&distance, (const char *)pc + size, sizeof distance);
    return pc + size + sizeof distance + (uintptr_t)distance == callee;
}

bool pcs_os_is_stack_base(uintptr_t pc, uintptr_t sp)
{
    (void)sp;
    /* mov edi, eax; mov rdi, rax; or movsxd rdi, eax. Then a call. */
    return is_in_libc(pc) && (is_call(pc, "\x89\xc7\xe8", (uintptr_t)exit) ||
                              is_call(pc, "\x48\x89\xc7\xe8", (uintptr_t)pthread_exit) ||
                              is_call(pc, "\x48\x63\xf8\xe8", (uintptr_t)pthread_exit));
}

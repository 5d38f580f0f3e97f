/* Where glibc starts a stack in code that has no unwind information. */
#include "arch/arch.h"
#include "posix.h"

#include <sys/auxv.h>
#include <ucontext.h>

/* The sp that the process started with. */
extern void *initial_sp __asm__("__libc_stack_end");

static uintptr_t fiber_base;
static uintptr_t loader_base;

/* makecontext gives a fiber's function a return address that no call made. Find it by example. */
static void find_fiber_base(void)
{
    uintptr_t stack[32] = {0};
    ucontext_t context = {.uc_stack = {.ss_sp = stack, .ss_size = sizeof stack}};
    makecontext(&context, find_fiber_base, 0);
    if (PCS_LINK_REGISTER)
        stack[0] = *pcs_context_register(&context, PCS_REG_RETURN);
    struct pcs_module module;
    struct pcs_span text;
    for (size_t i = 0; i < PCS_COUNT(stack); i++)
        if (stack[i] && pcs_os_module_find(stack[i], &module) &&
            pcs_os_module_segment(&module, stack[i], PCS_SEGMENT_TEXT, &text))
            fiber_base = stack[i];
}

void pcs_stack_base_init(void)
{
    loader_base = getauxval(AT_BASE);
    find_fiber_base();
}

bool pcs_os_is_stack_base(uintptr_t pc, uintptr_t sp)
{
    if (pc == fiber_base)
        return true;
    /* The loader's entry point, which runs the constructors of libraries. */
    const struct pcs_module *module = pcs_startup_find(pc);
    return module && module == pcs_startup_find(loader_base) && (uintptr_t)initial_sp - sp <= 16;
}

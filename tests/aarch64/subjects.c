/* Functions with each kind of prologue and epilogue. Each returns 42. */
#include "code.h"

#include <alloca.h>

static volatile long six = 6;

static long leaf(void *unused)
{
    (void)unused;
    return 7 * six;
}

static volatile callee_fn onward = leaf;

static long leaf_with_locals(void *unused)
{
    volatile long locals[] = {six, 7};
    (void)unused;
    return locals[0] * locals[1];
}

static long with_saved_registers(void *data)
{
    long a = six, b = six + 1;
    return onward(data) + a * b - 42;
}

static long with_alloca(void *data)
{
    return onward(alloca((size_t)six)) + (data != NULL);
}

static long with_large_frame(void *data)
{
    char bytes[70000];
    return onward(bytes) + (data != NULL);
}

static long with_tail_call(void *data)
{
    onward(data);
    return onward(data);
}

/* Its frame is made only after the test. */
static long with_late_prologue(void *data)
{
    return six < 0 ? 0 : onward(data) + (data != NULL);
}

/* As in gcc's longer epilogues, the unwind table names the stack after x30 has been loaded. */
long with_early_load(void *data);
ASSEMBLY(".globl with_early_load\n"
         "with_early_load: .cfi_startproc; paciasp; .cfi_negate_ra_state\n"
         "sub sp, sp, 32; .cfi_def_cfa_offset 32; str x30, [sp, 8]; .cfi_offset x30, -24\n"
         "mov x30, 0; ldr x30, [sp, 8]; mov x0, 42\n"
         "add sp, sp, 32; .cfi_def_cfa_offset 0; .cfi_restore x30\n"
         "autiasp; .cfi_negate_ra_state; ret; .cfi_endproc");

const callee_fn subjects[] = {
    leaf,           leaf_with_locals,   with_saved_registers, with_alloca, with_large_frame,
    with_tail_call, with_late_prologue, with_early_load,      NULL};

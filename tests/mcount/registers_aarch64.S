/* For each stub, a function that calls it, and a caller that passes `given` and stores `found`. */
#include "../hook/registers_aarch64.S"

.macro THROUGH name
    .text
    .globl through_\name
through_\name:
    sub sp, sp, 160
    CALLERS str
    ADDRESS x30, given
    WIDE ldr
    ldr x0, [x30, FLAGS]
    msr nzcv, x0
    GENERAL ldr, SCRATCH, PRESERVED
    bl with_\name
    STORE_AND_RETURN
with_\name:
    .cfi_startproc
.endm

/* Calls the stub whose address is at `pointer`, from a signed frame whose slot is not its top word. */
.macro CALL_FROM_FRAME pointer, passes_slot
    paciasp
    .cfi_negate_ra_state
    stp x29, x30, [sp, -32]!
    .cfi_def_cfa_offset 32
    .cfi_offset x29, -32
    .cfi_offset x30, -24
    mov x29, sp
    str x17, [sp, 16]
    .if \passes_slot
    add x17, x29, 8
    .endif
    ADDRESS x30, \pointer
    ldr x30, [x30]
    blr x30
    .if \passes_slot
    ldr x17, [sp, 16]
    .endif
    ldp x29, x30, [sp], 32
    autiasp
    ret
    .cfi_endproc
.endm

THROUGH mcount
    CALL_FROM_FRAME mcount_stub, 0

THROUGH generated
    CALL_FROM_FRAME generated_stub, 1

THROUGH patch
    nop
    ret
    .cfi_endproc
    .section __patchable_function_entries, "aw", @progbits
    .p2align 3
    .quad with_patch

    .data
    .p2align 3
mcount_stub:
    .quad _mcount

    .text
    .globl dirty_and_accept
dirty_and_accept:
    str x30, [sp, -16]!
    bl dirty_general
    ldr x30, [sp], 16
    mov w0, 1
    ret

/* pcs_guarded: a call that a fault handler can cut short. */
#include "asm.h"

    .globl pcs_guard_return, pcs_guard_recovery
    .hidden pcs_guarded, pcs_guard_return, pcs_guard_recovery

.macro FLOATS operation
    \operation d8, d9, [sp, #0]
    \operation d10, d11, [sp, #16]
    \operation d12, d13, [sp, #32]
    \operation d14, d15, [sp, #48]
.endm

FUNCTION pcs_guarded
    BTI_C
    SAVE_CALLEE_SAVED
    sub sp, sp, #64
    .cfi_adjust_cfa_offset 64
    FLOATS stp
    blr x1
pcs_guard_return:
    mov w0, #1
    .cfi_remember_state
1:  FLOATS ldp
    add sp, sp, #64
    .cfi_adjust_cfa_offset -64
    LOAD_CALLEE_SAVED
    ret
    .cfi_restore_state
pcs_guard_recovery:
    BTI_JC
    mov w0, #0
    b 1b
END_FUNCTION pcs_guarded

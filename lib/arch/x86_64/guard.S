/* pcs_guarded: a call that a fault handler can cut short. */
#include "asm.h"

    .globl pcs_guard_return, pcs_guard_recovery
    .hidden pcs_guarded, pcs_guard_return, pcs_guard_recovery

FUNCTION pcs_guarded
    SAVE_CALLEE_SAVED
    call *%rsi
pcs_guard_return:
    mov $1, %eax
    .cfi_remember_state
1:  LOAD_CALLEE_SAVED
    ret
    .cfi_restore_state
pcs_guard_recovery:
    xor %eax, %eax
    jmp 1b
END_FUNCTION pcs_guarded

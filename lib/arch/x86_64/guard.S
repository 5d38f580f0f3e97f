/* pcs_guarded: a call that a fault handler can cut short. */
#include "asm.h"

    .globl pcs_guard_return, pcs_guard_recovery
    .hidden pcs_guarded, pcs_guard_return, pcs_guard_recovery

FUNCTION pcs_guarded
    SAVE_GPR %r15
    SAVE_GPR %r14
    SAVE_GPR %r13
    SAVE_GPR %r12
    SAVE_GPR %rbx
    SAVE_GPR %rbp
    sub $8, %rsp
    .cfi_adjust_cfa_offset 8
    call *%rsi
pcs_guard_return:
    mov $1, %eax
    .cfi_remember_state
1:  add $8, %rsp
    .cfi_adjust_cfa_offset -8
    LOAD_GPR %rbp
    LOAD_GPR %rbx
    LOAD_GPR %r12
    LOAD_GPR %r13
    LOAD_GPR %r14
    LOAD_GPR %r15
    ret
    .cfi_restore_state
pcs_guard_recovery:
    xor %eax, %eax
    jmp 1b
END_FUNCTION pcs_guarded

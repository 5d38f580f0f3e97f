/* The entry stubs. Each saves the general registers and the flags as a struct pcs_stub_frame, and
 * calls dispatch.c. None assumes an aligned stack. */
#include "asm.h"

.macro ENTER
    endbr64
    SAVE_GPR %rbp
    mov %rsp, %rbp
    .cfi_def_cfa_register %rbp
    push %rax
    lahf
    seto %al
    push %rax
    push %r11
    push %r10
    push %r9
    push %r8
    push %rcx
    push %rdx
    push %rsi
    push %rdi
    mov %rsp, %rdi
    and $-16, %rsp
.endm

.macro RESTORE_AND_RETURN
    mov -80(%rbp), %rdi
    mov -72(%rbp), %rsi
    mov -64(%rbp), %rdx
    mov -56(%rbp), %rcx
    mov -48(%rbp), %r8
    mov -40(%rbp), %r9
    mov -32(%rbp), %r10
    mov -24(%rbp), %r11
    mov -16(%rbp), %rax
    add $127, %al /* overflows if OF was set */
    sahf
    mov -8(%rbp), %rax
    leave
    .cfi_def_cfa %rsp, 8
    .cfi_restore %rbp
    ret
.endm

    .hidden pcs_mcount_enter, pcs_mcount_enter_early, pcs_mcount_enter_late
    .hidden pcs_mcount_on, pcs_mcount_off, pcs_mcount_generated

/* -pg: after the prologue. */
FUNCTION mcount
    ENTER
    mov %r13, %rsi
    call pcs_mcount_enter_late
    RESTORE_AND_RETURN
END_FUNCTION mcount

/* -pg -mfentry: before it. */
FUNCTION __fentry__
    ENTER
    call pcs_mcount_enter_early
    RESTORE_AND_RETURN
END_FUNCTION __fentry__

FUNCTION pcs_mcount_on
    ENTER
    lea 16(%rbp), %rsi
    call pcs_mcount_enter
    RESTORE_AND_RETURN
END_FUNCTION pcs_mcount_on

FUNCTION pcs_mcount_off
    endbr64
    ret
END_FUNCTION pcs_mcount_off

FUNCTION pcs_mcount_generated
    ENTER
    mov %r11, %rsi
    call pcs_mcount_enter
    RESTORE_AND_RETURN
END_FUNCTION pcs_mcount_generated

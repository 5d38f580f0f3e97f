/* Macros for the assembly files.
 *
 * None of them carries a GNU property note. Rewriting a return address breaks a shadow stack, so
 * the linker must not mark a program that contains them as fit for one. */
#ifndef PCS_ASM_H
#define PCS_ASM_H

#include "scratch.h"
/* clang-format off */

.macro FUNCTION name
    .text
    .p2align 4
    .globl \name
    .type \name, @function
\name:
    .cfi_startproc
.endm

.macro END_FUNCTION name
    .cfi_endproc
    .size \name, . - \name
.endm

.macro SAVE_GPR register
    push \register
    .cfi_adjust_cfa_offset 8
    .cfi_rel_offset \register, 0
.endm

.macro LOAD_GPR register
    pop \register
    .cfi_adjust_cfa_offset -8
    .cfi_restore \register
.endm

/* A hidden function with a frame pointer. */
.macro FRAMED_FUNCTION name
    .hidden \name
FUNCTION \name
    SAVE_GPR %rbp
    mov %rsp, %rbp
    .cfi_def_cfa_register %rbp
.endm

.macro FRAMED_RETURN
    .cfi_remember_state
    leave
    .cfi_def_cfa %rsp, 8
    .cfi_restore %rbp
    ret
    .cfi_restore_state
.endm

/* Calls the second argument with the first and sp. */
.macro CALL_SECOND_WITH_SP
    mov %rsi, %rax
    mov %rsp, %rsi
    call *%rax
.endm

/* Pushes a struct pcs_here, but for the return address, and aligns the stack for a call. */
.macro SAVE_CALLEE_SAVED
    .irp register, %r15, %r14, %r13, %r12, %rbx, %rbp
    SAVE_GPR \register
    .endr
    sub $8, %rsp
    .cfi_adjust_cfa_offset 8
.endm

.macro LOAD_CALLEE_SAVED
    add $8, %rsp
    .cfi_adjust_cfa_offset -8
    .irp register, %rbp, %rbx, %r12, %r13, %r14, %r15
    LOAD_GPR \register
    .endr
.endm

/* Starts a frame with the flags and the registers that calls do not preserve, and aligns
 * the stack for a call. */
.macro SAVE_SCRATCH
    SAVE_GPR %rbp
    mov %rsp, %rbp
    .cfi_def_cfa_register %rbp
    PUSH_SCRATCH
    and $-16, %rsp
.endm

/* Ends that frame. */
.macro LOAD_SCRATCH
    FETCH_SCRATCH
    leave
    .cfi_def_cfa %rsp, 8
    .cfi_restore %rbp
.endm

    .section .note.GNU-stack, "", @progbits

/* clang-format on */
#endif

/* Macros for the assembly files.
 *
 * None of them carries a GNU property note. Rewriting a return address breaks a shadow stack, so
 * the linker must not mark a program that contains them as fit for one. */
#ifndef PCS_ASM_H
#define PCS_ASM_H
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

    .section .note.GNU-stack, "", @progbits

/* clang-format on */
#endif

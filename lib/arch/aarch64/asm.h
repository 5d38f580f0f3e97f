/* Macros for the assembly files.
 *
 * Their property note claims landing pads and pointer authentication, but not a guarded control
 * stack, which rewriting a return address breaks. */
#ifndef PCS_ASM_H
#define PCS_ASM_H
/* clang-format off */

#define BTI_C hint #34
#define BTI_J hint #36
#define BTI_JC hint #38

.macro FUNCTION name
    .text
    .p2align 4
    .globl \name
    .type \name, %function
\name:
    .cfi_startproc
.endm

.macro END_FUNCTION name
    .cfi_endproc
    .size \name, . - \name
.endm

.macro PUSH_RECORD
    stp x29, x30, [sp, #-16]!
    .cfi_def_cfa_offset 16
    .cfi_offset 29, -16
    .cfi_offset 30, -8
    mov x29, sp
    .cfi_def_cfa_register 29
.endm

.macro POP_RECORD
    mov sp, x29
    .cfi_def_cfa_register 31
    ldp x29, x30, [sp], #16
    .cfi_def_cfa_offset 0
    .cfi_restore 29
    .cfi_restore 30
.endm

.macro SAVE_PAIR first, second, offset
    stp x\first, x\second, [sp, #\offset]
    .cfi_rel_offset \first, \offset
    .cfi_rel_offset \second, \offset + 8
.endm

.macro LOAD_PAIR first, second, offset
    ldp x\first, x\second, [sp, #\offset]
    .cfi_restore \first
    .cfi_restore \second
.endm

/* The order is that of pcs_saved_general. */
.macro LOW_REGISTERS operation
    \operation x0, x1, [sp, #0]
    \operation x2, x3, [sp, #16]
    \operation x4, x5, [sp, #32]
    \operation x6, x7, [sp, #48]
    \operation x8, x9, [sp, #64]
    \operation x10, x11, [sp, #80]
    \operation x12, x13, [sp, #96]
    \operation x14, x15, [sp, #112]
    \operation x16, x17, [sp, #128]
.endm

.macro CALLEE_SAVED operation
    \operation 29, 19, 0
    \operation 20, 21, 16
    \operation 22, 23, 32
    \operation 24, 25, 48
    \operation 26, 27, 64
    \operation 28, 30, 80
.endm

/* Pushes a struct pcs_here. Its return address is not signed. */
.macro SAVE_CALLEE_SAVED
    sub sp, sp, #96
    .cfi_adjust_cfa_offset 96
    CALLEE_SAVED SAVE_PAIR
.endm

.macro LOAD_CALLEE_SAVED
    CALLEE_SAVED LOAD_PAIR
    add sp, sp, #96
    .cfi_adjust_cfa_offset -96
.endm

    .section .note.GNU-stack, "", %progbits

    .section .note.gnu.property, "a", %note
    .p2align 3
    .long 4, 16, 5 /* NT_GNU_PROPERTY_TYPE_0 */
    .asciz "GNU"
    .long 0xc0000000, 4, 3, 0 /* GNU_PROPERTY_AARCH64_FEATURE_1_AND: BTI and PAC */

/* clang-format on */
#endif

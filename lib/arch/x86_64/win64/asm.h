/* Macros for the assembly files, with the directives for function tables. */
#ifndef PCS_ASM_H
#define PCS_ASM_H
/* clang-format off */

#define HOME_AREA 32 /* what a caller leaves free above the return address */

/* Starts a function table entry, which can also be a later part of a function. */
.macro PART name
    .def \name; .scl 2; .type 32; .endef
    .globl \name
    .seh_proc \name
\name:
.endm

.macro FUNCTION name
    .text
    .p2align 4
    PART \name
.endm

.macro END_FUNCTION name
    .seh_endproc
.endm

.macro SAVE_GPR register
    push \register
    .seh_pushreg \register
.endm

/* For a part that starts with a frame pointer below its return address. */
.macro HAS_CHAIN
    .seh_pushreg %rbp
    .seh_setframe %rbp, 0
    .seh_endprologue
.endm

.macro START_CHAIN
    SAVE_GPR %rbp
    mov %rsp, %rbp
    .seh_setframe %rbp, 0
    .seh_endprologue
.endm

.macro FRAMED_FUNCTION name
FUNCTION \name
    START_CHAIN
.endm

.macro FRAMED_RETURN
    leave
    ret
.endm

/* Calls the second argument with the first and sp. */
.macro CALL_SECOND_WITH_SP
    mov %rdx, %rax
    mov %rsp, %rdx
    sub $HOME_AREA, %rsp
    call *%rax
    add $HOME_AREA, %rsp
.endm

#define CALLEE_SAVED_DOWNWARDS %r15, %r14, %r13, %r12, %rdi, %rsi, %rbx, %rbp

/* Pushes a struct pcs_here, but for the return address. `room` is an odd number of words. */
.macro SAVE_CALLEE_SAVED room
    .irp register, CALLEE_SAVED_DOWNWARDS
    SAVE_GPR \register
    .endr
    sub $\room, %rsp
    .seh_stackalloc \room
    .seh_endprologue
.endm

.macro LOAD_CALLEE_SAVED room
    add $\room, %rsp
    .irp register, %rbp, %rbx, %rsi, %rdi, %r12, %r13, %r14, %r15
    pop \register
    .endr
.endm

/* clang-format on */
#endif

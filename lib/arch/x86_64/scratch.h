/* Macros for the flags and the registers that calls do not preserve, for both ABIs. They lie just
 * below the frame pointer, in the order of pcs_saved_general. */
#ifndef PCS_SCRATCH_H
#define PCS_SCRATCH_H
/* clang-format off */

.macro PUSH_SCRATCH
    push %rax
    lahf
    seto %al
    .irp register, %rax, %rdx, %rcx, %rsi, %rdi, %r8, %r9, %r10, %r11
    push \register
    .endr
.endm

.macro FETCH_SCRATCH
    mov -80(%rbp), %r11
    mov -72(%rbp), %r10
    mov -64(%rbp), %r9
    mov -56(%rbp), %r8
#ifndef _WIN32 /* where calls preserve them, and a collector may have changed them */
    mov -48(%rbp), %rdi
    mov -40(%rbp), %rsi
#endif
    mov -32(%rbp), %rcx
    mov -24(%rbp), %rdx
    mov -16(%rbp), %rax
    add $127, %al /* overflows if OF was set */
    sahf
    mov -8(%rbp), %rax
.endm

/* clang-format on */
#endif

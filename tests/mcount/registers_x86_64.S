/* For each stub, a function that calls it, and a caller that passes `given` and stores `found`. */
#include "../hook/registers_x86_64.S"

.macro THROUGH name
    .text
    .globl through_\name
through_\name:
    .irp register, PRESERVED
    push %\register
    .endr
    push %rax
    WIDE 1, given
    GENERAL 1, given, SCRATCH, PRESERVED
    pushq given+FLAGS(%rip)
    popf
    call with_\name
    STORE_AND_RETURN
with_\name:
.endm

THROUGH mcount
    push %rbp
    mov %rsp, %rbp
    call *mcount@GOTPCREL(%rip)
    pop %rbp
    ret

THROUGH fentry
    call *__fentry__@GOTPCREL(%rip)
    ret

THROUGH patch
    .fill 5, 1, 0x90
    ret
    .section __patchable_function_entries, "aw", @progbits
    .quad with_patch

THROUGH generated
    push %r11
    push %r11
    lea 16(%rsp), %r11
    call *generated_stub(%rip)
    lea 8(%rsp), %rsp
    pop %r11
    ret

    .globl dirty_and_accept
dirty_and_accept:
    push %rax
    call dirty_general
    pop %rax
    mov $1, %eax
    ret

/* See functions.h, and tracer.h for the trampoline. */
#define CALL mov %rdi, %rax; mov %rsi, %rdi; call *%rax

    .text
    .globl without_unwind_info, with_bad_fp, based_on_kept, based_on_scratch
    .globl call_body, after_body, ends_in_a_call, toy_trampoline

without_unwind_info:
    push %rbp
    mov %rsp, %rbp
    CALL
    pop %rbp
    ret

with_bad_fp:
    .cfi_startproc
    push %rbp
    .cfi_def_cfa %rbp, 16
    mov %rdx, %rbp
    CALL
    pop %rbp
    ret
    .cfi_endproc

based_on_kept:
    .cfi_startproc
    push %rbx
    mov %rsp, %rbx
    .cfi_def_cfa %rbx, 16
    .cfi_offset %rbx, -16
    CALL
    pop %rbx
    ret
    .cfi_endproc

based_on_scratch:
    .cfi_startproc
    push %rbx
    .cfi_def_cfa %rcx, 16
    CALL
    pop %rbx
    ret
    .cfi_endproc

call_body:
    .cfi_startproc
    push %rbx
    .cfi_def_cfa_offset 16
    .cfi_offset %rbx, -16
    mov $0x1234, %ebx
    call *%rdx
after_body:
    pop %rbx
    .cfi_def_cfa_offset 8
    ret
    .cfi_endproc

ends_in_a_call:
    .cfi_startproc
    sub $56, %rsp
    .cfi_def_cfa_offset 64
    call *%rdi
    .cfi_endproc

    .cfi_startproc
    .fill 8, 1, 0x90
    ret
    .cfi_endproc

/* It follows a function that has unwind information, as trampolines usually do. */
toy_trampoline:
    incl toy + 24(%rip)
    movq $0, toy(%rip)
    jmp *toy + 8(%rip)

    .section .note.GNU-stack, "", @progbits

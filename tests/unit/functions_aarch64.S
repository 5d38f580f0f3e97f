/* See functions.h, and tracer.h for the trampoline. */
#define CALL mov x3, x0; mov x0, x1; blr x3
#define SAVE(register) stp register, x30, [sp, -16]!; .cfi_offset register, -16; .cfi_offset x30, -8
#define LEAVE(register) ldp register, x30, [sp], 16; ret

    .text
    .globl without_unwind_info, with_bad_fp, based_on_kept, based_on_scratch
    .globl call_body, after_body, ends_in_a_call, toy_trampoline

without_unwind_info:
    stp x29, x30, [sp, -16]!
    mov x29, sp
    CALL
    LEAVE(x29)

with_bad_fp:
    .cfi_startproc
    SAVE(x29)
    .cfi_def_cfa x29, 16
    mov x29, x2
    CALL
    LEAVE(x29)
    .cfi_endproc

based_on_kept:
    .cfi_startproc
    SAVE(x19)
    mov x19, sp
    .cfi_def_cfa x19, 16
    CALL
    LEAVE(x19)
    .cfi_endproc

based_on_scratch:
    .cfi_startproc
    SAVE(x19)
    .cfi_def_cfa x9, 16
    CALL
    LEAVE(x19)
    .cfi_endproc

call_body:
    .cfi_startproc
    SAVE(x19)
    .cfi_def_cfa_offset 16
    mov x19, 0x1234
    blr x2
after_body:
    ldp x19, x30, [sp], 16
    .cfi_def_cfa_offset 0
    .cfi_restore x19
    .cfi_restore x30
    ret
    .cfi_endproc

ends_in_a_call:
    .cfi_startproc
    str x30, [sp, -64]!
    .cfi_def_cfa_offset 64
    .cfi_offset x30, -64
    blr x0
    .cfi_endproc

    .cfi_startproc
    nop
    ret
    .cfi_endproc

/* It follows a function that has unwind information, as trampolines usually do. */
toy_trampoline:
    adrp x16, toy
    add x16, x16, :lo12:toy
    ldr w17, [x16, 24]
    add w17, w17, 1
    str w17, [x16, 24]
    str xzr, [x16]
    ldr x30, [x16, 8]
    ret

    .section .note.GNU-stack, "", @progbits

/* For each stub, a function that calls it, and a caller that passes `given` and stores `found`. */
#define FLAGS 128
#define VECTORS 256
#define KEPT %rbx, %rbp, %rsi, %rdi, %r12, %r13, %r14, %r15

.macro TRANSFER instruction, register, place, loads
    .if \loads
    \instruction \place(%rip), \register
    .else
    \instruction \register, \place(%rip)
    .endif
.endm

/* By DWARF's numbers. */
.macro GENERAL state, loads, all
    .set number, 0
    .irp name, rax,rdx,rcx,rbx,rsi,rdi,rbp,rsp,r8,r9,r10,r11,r12,r13,r14,r15
    .if number != 7 && (\all || number < 3 || (number >= 8 && number < 12))
    TRANSFER mov, %\name, (\state+8*number), \loads
    .endif
    .set number, number + 1
    .endr
.endm

.macro WIDE state, loads
    .irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15
    TRANSFER movups, %xmm\n, (\state+VECTORS+64*\n), \loads
    cmpl $0, width(%rip)
    je 1f
    TRANSFER vmovdqu, %ymm\n, (\state+VECTORS+64*\n), \loads
1:
    .endr
.endm

/* registers.c is built without optimisation, so it holds nothing in xmm6 to xmm15. */
.macro THROUGH name
    .text
    .globl through_\name
through_\name:
    .irp register, KEPT, %rax
    push \register
    .endr
    WIDE given, 1
    GENERAL given, 1, 1
    pushq given+FLAGS(%rip)
    popf
    call with_\name
    pushf
    popq found+FLAGS(%rip)
    GENERAL found, 0, 1
    WIDE found, 0
    .irp register, %rax, %r15, %r14, %r13, %r12, %rdi, %rsi, %rbp, %rbx
    pop \register
    .endr
    ret
with_\name:
.endm

THROUGH fentry
    call __fentry__
    ret

THROUGH patch
    .fill 5, 1, 0x90
    ret
    .section __patchable_function_entries, "w"
    .quad with_patch

THROUGH generated
    push %r11
    lea 8(%rsp), %r11
    call *generated_stub(%rip)
    pop %r11
    ret

    .globl dirty_vectors, dirty_general, dirty_and_accept
dirty_vectors:
    WIDE junk, 1
    ret

/* A callback. The four words above its return address are its own too. */
dirty_general:
    incl calls(%rip)
    GENERAL junk, 1, 0
    .irp place, 8, 16, 24, 32
    mov %rax, \place(%rsp)
    .endr
    pushq junk+FLAGS(%rip)
    popf
    ret

dirty_and_accept:
    sub $40, %rsp
    call dirty_general
    add $40, %rsp
    mov $1, %eax
    ret

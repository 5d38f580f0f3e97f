/* Calls with known values in all registers. `state` is a struct registers of hooks.c. */
#define GENERAL %rax, %rcx, %rdx, %rbx, %rbp, %rsi, %rdi, %r8, %r9, %r10, %r11, %r12, %r13, %r14, %r15
#define KEPT %rbx, %rbp, %rsi, %rdi, %r12, %r13, %r14, %r15

.macro MOVE instruction, register, place, loads
    .if \loads
    \instruction \place(%rip), \register
    .else
    \instruction \register, \place(%rip)
    .endif
.endm

.macro ALL state, loads
    .set place, 0
    .irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15
    MOVE movups, %xmm\n, (\state+place), \loads
    .set place, place + 16
    .endr
    .irp register, GENERAL
    MOVE mov, \register, (\state+place), \loads
    .set place, place + 8
    .endr
.endm

    .text
/* Calls `prepare` with its own slot, and returns with the registers of `given`. */
    .seh_proc returns_given
returns_given:
    sub $40, %rsp
    .seh_stackalloc 40
    .seh_endprologue
    mov %rcx, %rax
    lea 40(%rsp), %rcx
    call *%rax
    ALL given, 1
    stc
    lea 40(%rsp), %rsp
    ret
    .seh_endproc

/* Stores what returns_given has returned with in `found`. Gives 1, or 2 from `other_way`. */
    .globl call_and_store, other_way
    .seh_proc call_and_store
call_and_store:
    .irp register, KEPT
    push \register
    .seh_pushreg \register
    .endr
    sub $40, %rsp
    .seh_stackalloc 40
    .seh_endprologue
    call returns_given
    movl $1, 32(%rsp)
1:  ALL found, 0
    setc found + place(%rip)
    mov 32(%rsp), %eax
    add $40, %rsp
    .irp register, %r15, %r14, %r13, %r12, %rdi, %rsi, %rbp, %rbx
    pop \register
    .endr
    ret
other_way:
    movl $2, 32(%rsp)
    jmp 1b
    .seh_endproc

/* Templates of generated code that may be moved at any instruction: no register ever holds one of
 * its addresses. Like those in code.h, each takes call_next and a Call. */
#include "bodies.h"

/* Goes on to a Call's callee, whose address is read and used by one instruction. */
    .text
    .globl call_next
    .type call_next, @function
call_next:
.Lcall_next:
    .cfi_startproc
    mov CALL_NEXT(%rdi), %rsi
    mov CALL_CELL(%rdi), %rax
    lea .Lcall_next(%rip), %rdi
    jmp *(%rax)
    .cfi_endproc
    .size call_next, . - call_next

/* Widens the moment in which setjmp has been called and has not read its return address yet. */
    .globl slow_setjmp
    .type slow_setjmp, @function
slow_setjmp:
    .cfi_startproc
    mov $512, %eax
1:  dec %eax
    jnz 1b
    jmp _setjmp@PLT
    .cfi_endproc
    .size slow_setjmp, . - slow_setjmp

/* From sp up, a frame holds: a code word, a copy of the root in rbx, the Call, the caller's rbx,
 * the caller's `base`, the return address. `name` is a struct Template. */
.macro BODY name, base, number
    .set one, 1 << \number
    .set both, one | 1 << 3
    TEMPLATE(\name, \number, 10f, 11f, 12f)
    EDGE(0f, 1f, 8, 0)
    EDGE(1f, 2f, 16, one)
    EDGE(2f, 13f, 24, both)
    EDGE(13f, 3f, 24, both)
    EDGE(3f, 4f, 32, both)
    EDGE(4f, 5f, 40, both)
    EDGE(6f, 7f, 24, both)
    EDGE(7f, 8f, 16, one)
    EDGE(8f, 9f, 8, 0)
0:  push \base
1:  mov %rsp, \base
    push %rbx
2:  mov $1, %ebx
13: push %rsi
3:  push %rbx
4:  call 9f /* pushes the code word */
5:  cmp 8(%rsp), %rbx
    jne 23f
    add $BODY_ADDS, %rax
    add $24, %rsp
6:  pop %rbx
7:  pop \base
8:  ret
9:  mov CALL_SPINS(%rsi), %rcx
20: dec %rcx
    jns 20b
    mov CALL_POLL_WORD(%rsi), %rax
    cmpl $0, (%rax)
    je 21f
    call *CALL_POLL(%rsi)
21: mov 16(%rsp), %rdi
    call *CALL_ONWARD(%rdi)
10: mov 16(%rsp), %rcx
    mov CALL_SPINS(%rcx), %rcx
22: dec %rcx
    jns 22b
    jmp *(%rsp)
11: add $REDIRECTION_ADDS, %rax
    jmp 10b
23: ud2
12:
.endm

    BODY chained_template, %rbp, 6
    BODY sized_template, %r12, 12

    .section .note.GNU-stack, "", @progbits

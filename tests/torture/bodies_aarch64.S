/* The twin of bodies_x86_64.S, with the same frames, and signed return addresses.
 *
 * Here an address has to pass through a register. That is x16, for one instruction, and a collector
 * that finds a thread there sends it back by one: see bodies_aarch64.h. */
#include "bodies.h"

#define SIGNED (1 << 31)

    .text
    .globl call_next, call_next_jump
    .type call_next, @function
call_next:
.Lcall_next:
    .cfi_startproc
    ldr x1, [x0, CALL_NEXT]
    ldr x2, [x0, CALL_CELL]
    adr x0, .Lcall_next
    ldr x16, [x2]
call_next_jump:
    br x16
    .cfi_endproc
    .size call_next, . - call_next

    .globl slow_setjmp
    .type slow_setjmp, @function
slow_setjmp:
    .cfi_startproc
    mov x9, 512
1:  subs x9, x9, 1
    b.ne 1b
    b _setjmp
    .cfi_endproc
    .size slow_setjmp, . - slow_setjmp

.macro BODY name, number, key
    .set record, SIGNED | 1 << 30 | 1 << \number
    .set all, record | 1 << 19
    TEMPLATE(\name, \number, 10f, 11f, 12f)
    EDGE(0f, 1f, 0, 0)
    EDGE(1f, 2f, 0, SIGNED)
    EDGE(2f, 3f, 48, SIGNED)
    EDGE(3f, 4f, 48, record)
    EDGE(4f, 5f, 48, all)
    EDGE(13f, 6f, 48, all)
    EDGE(6f, 7f, 48, SIGNED)
    EDGE(7f, 8f, 0, SIGNED)
    EDGE(8f, 9f, 0, 0)
0:  paci\key\()sp
1:  sub sp, sp, 48
2:  stp x\number, x30, [sp, 32]
3:  str x19, [sp, 24]
4:  add x\number, sp, 32
    mov x19, 1
    str x1, [sp, 16]
    adr x16, 13f
    stp x16, x19, [sp]
5:  b 9f
13: ldr x9, [sp, 8] /* in an edge, so that the roots stand still */
    cmp x19, x9
    b.ne 23f
    add x0, x0, BODY_ADDS
    ldr x19, [sp, 24]
    ldp x\number, x30, [sp, 32]
6:  add sp, sp, 48
7:  auti\key\()sp
8:  ret
9:  ldr x9, [x1, CALL_SPINS]
20: subs x9, x9, 1
    b.pl 20b
    ldr x9, [x1, CALL_POLL_WORD]
    ldr w9, [x9]
    cbz w9, 21f
    ldr x9, [x1, CALL_POLL]
    blr x9
21: ldr x0, [sp, 16]
    ldr x9, [x0, CALL_ONWARD]
    blr x9
10: ldr x9, [sp, 16]
    ldr x9, [x9, CALL_SPINS]
22: subs x9, x9, 1
    b.pl 22b
    ldr x16, [sp]
    br x16
11: add x0, x0, REDIRECTION_ADDS
    b 10b
23: udf 0
12:
.endm

    BODY chained_template, 29, b
    BODY sized_template, 20, a

    .section .note.GNU-stack, "", @progbits

/* Functions with the unwind codes and the epilogues that gcc and clang seldom or never make. Each
 * changes the registers that it saves, and calls `leaf`, which has no entry. */
.macro START name
    .globl \name
    .seh_proc \name
\name:
.endm

.macro SAVE register
    push \register
    .seh_pushreg \register
.endm

.macro RESERVE bytes
    sub $\bytes, %rsp
    .seh_stackalloc \bytes
.endm

    .text
leaf:
    xor %eax, %eax
    ret

/* As MSVC does it: registers go into the home area first. */
START saves_at_home
    mov %rbx, 8(%rsp)
    mov %rsi, 32(%rsp)
    SAVE %rdi
    RESERVE 48
    .seh_savereg %rbx, 64
    .seh_savereg %rsi, 88
    movaps %xmm6, 32(%rsp)
    .seh_savexmm %xmm6, 32
    .seh_endprologue
    not %rbx
    not %rsi
    not %rdi
    call leaf
    mov 64(%rsp), %rbx
    mov 88(%rsp), %rsi
    add $48, %rsp
    pop %rdi
    rep ret
    .seh_endproc

/* Operands of 32 bits. The stack is committed this far. */
START saves_far
    RESERVE 0x90008
    mov %r12, 0x88000(%rsp)
    .seh_savereg %r12, 0x88000
    movaps %xmm7, 0x89000(%rsp)
    .seh_savexmm %xmm7, 0x89000
    .seh_endprologue
    not %r12
    call leaf
    mov 0x88000(%rsp), %r12
    add $0x90008, %rsp
    ret
    .seh_endproc

START other_frame_register
    SAVE %r13
    SAVE %rbp
    RESERVE 0x108
    lea 0x80(%rsp), %r13
    .seh_setframe %r13, 0x80
    mov %r14, 0x10(%r13)
    .seh_savereg %r14, 0x90
    .seh_endprologue
    not %r14
    not %rbp
    sub $0x200, %rsp
    and $-64, %rsp
    call saves_at_home
    mov 0x10(%r13), %r14
    lea 0x88(%r13), %rsp
    pop %rbp
    pop %r13
    ret
    .seh_endproc

/* Each way to leave by a jump, and jumps that stay. */
START jumps
    SAVE %rbx
    RESERVE 32
    .seh_endprologue
    not %rbx
    lea 1f(%rip), %rax
    jmp *%rax
1:  jmp 2f
2:  jmp jumps_cold
3:  add $32, %rsp
    jmp 4f
4:  pop %rbx
    jmp jumps_through_register
    .seh_endproc

    .seh_proc jumps_cold
jumps_cold:
    .seh_pushreg %rbx
    .seh_stackalloc 32
    .seh_endprologue
    call leaf
    jmp 3b
    .seh_endproc

START jumps_through_register
    SAVE %r15
    .seh_endprologue
    not %r15
    lea jumps_through_memory(%rip), %rax
    pop %r15
    rex.W jmp *%rax
    .seh_endproc

START jumps_through_memory
    SAVE %rsi
    .seh_endprologue
    not %rsi
    pop %rsi
    jmp *address_of_leaf(%rip)
    .seh_endproc

/* One function in three entries: the second saves one more register, and the third stands for the
 * first. Another has information of version 2, which lists its epilogue. */
    .globl chained, second_version
chained:
    push %rbx
    sub $48, %rsp
    not %rbx
.Lsecond:
    mov %rdi, 32(%rsp)
    not %rdi
    call leaf
    mov 32(%rsp), %rdi
.Lthird:
    call leaf
    add $48, %rsp
    pop %rbx
    ret
second_version:
    push %rsi
    sub $32, %rsp
    not %rsi
    call leaf
    add $32, %rsp
    pop %rsi
    ret
.Lend:

/* What the processor would push, by hand. It returns through that frame, and its true return address
 * is dead meanwhile. */
START machine_frame
    .seh_endprologue
    pop %rax
    mov %rsp, %rdx
    push $0
    push %rdx
    push $0
    push $0
    push %rax
    push $0 /* an error code */
    .seh_endproc
    .seh_proc in_machine_frame
in_machine_frame:
    .seh_pushframe code
    SAVE %rbx
    RESERVE 40
    .seh_endprologue
    not %rbx
    call *%rcx
    mov 40(%rsp), %rbx
    mov 56(%rsp), %rax
    mov 80(%rsp), %rsp
    jmp *%rax
    .seh_endproc

/* It calls, and has no entry. */
    .globl undescribed
undescribed:
    sub $40, %rsp
    call *%rcx
    add $40, %rsp
    ret

    .globl misdescribed
misdescribed:
    sub $40, %rsp
    call *%rcx
    add $40, %rsp
    ret
.Lmisdescribed_end:

    .data
address_of_leaf:
    .quad leaf

    .section .xdata
    .p2align 2
.Lfirst_info:
    .byte 1, 5, 2, 0,   5, 0x52,   1, 0x30
.Lsecond_info:
    .byte 0x21, 5, 2, 0,   5, 0x74, 4, 0
    .rva chained, .Lsecond, .Lfirst_info
.Lversion_info:
    .byte 2, 5, 4, 0,   2, 0x16,   0, 0x06,   5, 0x32,   1, 0x60
.Lloop_info:
    .byte 0x21, 0, 0, 0
    .rva misdescribed, .Lmisdescribed_end, .Lloop_info
.Lfirst_entry:
    .rva chained, .Lsecond, .Lfirst_info

    .section .pdata
    .rva chained, .Lsecond, .Lfirst_info
    .rva .Lsecond, .Lthird, .Lsecond_info
    .rva .Lthird, second_version, .Lfirst_entry + 1
    .rva second_version, .Lend, .Lversion_info
    .rva misdescribed, .Lmisdescribed_end, .Lloop_info

/* 100,000 functions like those of functions.c, which a compiler would take minutes over. Each has a
 * call site and an unwind entry of its own. */
#include "paths.h"

    .macro save register
    push \register
    .cfi_adjust_cfa_offset 8
    .cfi_rel_offset \register, 0
    .endm

    .macro restore register
    pop \register
    .cfi_adjust_cfa_offset -8
    .endm

    .section .data.rel.ro, "aw"
    .balign 8
    .globl site_functions
site_functions:

    .set .Lrandom, 1
    .rept SITE_COUNT
    .set .Lrandom, (.Lrandom * 1103515245 + 12345) & 0x7fffffff
    .set .Llocals, 8 + (.Lrandom >> 8) % 13 * 16
    .set .Lsaves, (.Lrandom >> 16) & 1
    .text
    .skip 1 + (.Lrandom >> 20) % 64, 0xcc
1:  .cfi_startproc
    .if .Lsaves
    save %rbp
    save %rbx
    .endif
    sub $.Llocals, %rsp
    .cfi_adjust_cfa_offset .Llocals
    add $8, %rdi
    call *-8(%rdi)
    add $.Llocals, %rsp
    .cfi_adjust_cfa_offset -.Llocals
    .if .Lsaves
    restore %rbx
    restore %rbp
    .endif
    ret
    .cfi_endproc
    .section .data.rel.ro
    .quad 1b
    .endr

    .section .note.GNU-stack, "", @progbits

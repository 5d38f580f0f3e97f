/* Loads and stores whole register files, as struct state in registers_x86_64.c, as wide as `width` says. */
#define FLAGS 128
#define MASKS 192
#define VECTORS 256
#define LOW 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15
#define HIGH 16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31

.macro MOVE load, instruction, register, place
    .if \load
    \instruction \place(%rip), %\register
    .else
    \instruction %\register, \place(%rip)
    .endif
.endm

.macro GENERAL load, state, names:vararg
    .irp name, \names
    MOVE \load, mov, \name, \state+8*number_\name
    .endr
.endm
    .set count, 0
    .irp name, rax,rdx,rcx,rbx,rsi,rdi,rbp,rsp,r8,r9,r10,r11,r12,r13,r14,r15
    .set number_\name, count
    .set count, count + 1
    .endr
#define SCRATCH rax,rdx,rcx,rsi,rdi,r8,r9,r10,r11
#define PRESERVED rbx,rbp,r12,r13,r14,r15

.macro WIDE load, state
    cmpl $1, width(%rip)
    jb 1f
    je 2f
    .irp n, LOW, HIGH
    MOVE \load, vmovdqu64, zmm\n, \state+VECTORS+64*\n
    .endr
    .irp n, 0,1,2,3,4,5,6,7
    MOVE \load, kmovw, k\n, \state+MASKS+8*\n
    .endr
    cmpl $3, width(%rip)
    jb 3f
    .irp n, 0,1,2,3,4,5,6,7
    MOVE \load, kmovq, k\n, \state+MASKS+8*\n
    .endr
    jmp 3f
1:  .irp n, LOW
    MOVE \load, movups, xmm\n, \state+VECTORS+64*\n
    .endr
    jmp 3f
2:  .irp n, LOW
    MOVE \load, vmovdqu, ymm\n, \state+VECTORS+64*\n
    .endr
3:
.endm

/* Stores the registers in `found`, and returns with the C caller's own. */
.macro STORE_AND_RETURN
    pushf
    popq found+FLAGS(%rip)
    GENERAL 0, found, SCRATCH, PRESERVED
    WIDE 0, found
    .irp name, rax,r15,r14,r13,r12,rbp,rbx
    pop %\name
    .endr
    ret
.endm

    .text
    .globl round_trip, dirty_vectors, dirty_general, hook_generally

/* round_trip(hook, early): calls a function that passes its slot to `hook` and returns with the
 * registers in `given`, and stores what arrives in `found`. With `early`, the vector registers are
 * loaded before hooking. */
round_trip:
    .irp name, PRESERVED
    push %\name
    .endr
    push %rax
    call hooked
    STORE_AND_RETURN

hooked:
    .cfi_startproc
    push %rsi
    .cfi_adjust_cfa_offset 8
    WIDE 1, given
    mov %rdi, %rax
    lea 8(%rsp), %rdi
    call *%rax
    pop %rsi
    .cfi_adjust_cfa_offset -8
    test %esi, %esi
    jnz 4f
    WIDE 1, given
4:  GENERAL 1, given, SCRATCH, PRESERVED
    pushq given+FLAGS(%rip)
    popf
    ret
    .cfi_endproc

dirty_vectors:
    WIDE 1, junk
    ret

/* A callback. */
dirty_general:
    incl calls(%rip)
    GENERAL 1, junk, SCRATCH
    pushq junk+FLAGS(%rip)
    popf
    ret

hook_generally:
    lea general_hook(%rip), %rsi
    jmp *pcslot_hook_slot@GOTPCREL(%rip)

    .section .note.GNU-stack, "", @progbits

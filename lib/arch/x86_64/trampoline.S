/* The one trampoline of all return hooks, and the landing pad for unwinders that pass it.
 *
 * Both start by stepping back over the slot, so that their frame looks like that of a function which
 * the hooked frame's caller has called. Their unwind information then needs nothing special. */
#include "asm.h"

#define DW_CFA_expression 0x10
#define OP_deref 0x06
#define OP_const1u 0x08
#define OP_const2u 0x0a
#define OP_dup 0x12
#define OP_over 0x14
#define OP_swap 0x16
#define OP_and 0x1a
#define OP_minus 0x1c
#define OP_plus 0x22
#define OP_shl 0x24
#define OP_shr 0x25
#define OP_lit(n) (0x30 + n)
#define OP_breg(n) (0x70 + n)
#define RETURN_ADDRESS 16

    .hidden pcs_stash, pcs_hook_personality, pcs_hook_fire, pcs_hook_unwinds
    .globl pcs_trampoline, pcs_trampoline_detour, pcs_trampoline_end
    .hidden pcs_trampoline, pcs_trampoline_detour, pcs_trampoline_end

    .text
    .p2align 6
.Ltable:
    .quad pcs_stash - .
    .fill 7, 1, 0xcc

/* An unwinder that finds the trampoline in a slot looks up the byte before it, and sees an empty
 * frame whose return address is in the stash table (stack/stash.h). The expression starts with the
 * frame's sp. It finds the table through the word above, 16 bytes before the trampoline. */
pcslot_hooked_frame:
    .cfi_startproc simple
    .cfi_personality 0x1b, pcs_hook_personality
    .cfi_def_cfa %rsp, 0
    .cfi_escape DW_CFA_expression, RETURN_ADDRESS, 41
    .cfi_escape OP_lit(8), OP_minus                                                  /* slot */
    .cfi_escape OP_breg(RETURN_ADDRESS), 0x70, OP_dup, OP_deref, OP_plus             /* slot table */
    .cfi_escape OP_over, OP_const1u, 32, OP_shr, OP_lit(3), OP_shl, OP_plus, OP_deref /* slot node */
    .cfi_escape OP_over, OP_lit(16), OP_shr, OP_const2u, 0xff, 0xff, OP_and
    .cfi_escape OP_lit(3), OP_shl, OP_plus, OP_deref                                 /* slot leaf */
    .cfi_escape OP_over, OP_lit(8), OP_and, OP_lit(12), OP_shl, OP_plus              /* slot plane */
    .cfi_escape OP_swap, OP_const2u, 0xf0, 0xff, OP_and, OP_lit(1), OP_shr, OP_plus  /* cell */
    .cfi_escape OP_deref                                                             /* stash */
    nop
    .cfi_endproc
    .size pcslot_hooked_frame, 1

.macro STEP_BACK
    .cfi_def_cfa_offset 0
    lea -8(%rsp), %rsp
    .cfi_def_cfa_offset 8
    SAVE_GPR %rbp
    mov %rsp, %rbp
    .cfi_def_cfa_register %rbp
.endm

/* The order is that of pcs_saved_general. */
.macro RESTORE_AND_LEAVE through
    mov -80(%rbp), %r11
    mov -72(%rbp), %r10
    mov -64(%rbp), %r9
    mov -56(%rbp), %r8
    mov -48(%rbp), %rdi
    mov -40(%rbp), %rsi
    mov -32(%rbp), %rcx
    mov -24(%rbp), %rdx
    mov -16(%rbp), %rax
    add $127, %al /* overflows if OF was set */
    sahf
    mov -8(%rbp), %rax
    leave
    .cfi_def_cfa %rsp, 8
    .cfi_restore %rbp
    lea 8(%rsp), %rsp
    .cfi_def_cfa_offset 0
    /* The hooked function's ret has used up the predictor's entry, so a second ret would be wrong
     * for every frame further out. The word is in the red zone, which signals leave alone. */
    notrack jmp *\through(%rsp)
.endm

/* Not typed as a function, so that no tracer patches its first instructions. */
pcs_trampoline:
    .cfi_startproc
    STEP_BACK
    push %rax
    lahf
    seto %al
    push %rax
    push %rdx
    push %rcx
    push %rsi
    push %rdi
    push %r8
    push %r9
    push %r10
    push %r11
    and $-16, %rsp
    lea 8(%rbp), %rdi
    call pcs_hook_fire
    test %rax, %rax
    jnz pcs_trampoline_detour
    .cfi_remember_state
    RESTORE_AND_LEAVE -8
    .cfi_restore_state

pcs_trampoline_detour:
    mov %rax, -88(%rbp)
    mov pcs_this_thread@gottpoff(%rip), %rax
    mov %rdx, %fs:(%rax) /* pcs_change_end */
    RESTORE_AND_LEAVE -104
    .cfi_endproc
pcs_trampoline_end:

    /* Until the pad's first store, the slot holds the pad's address. With no unwind information for
     * the byte before it, a walk at that moment ends in an error and not in a wrong frame. */
    int3

/* The unwinder has left the hooked function, and passes the exception and its own _Unwind_Resume. */
    .hidden pcs_landing_pad
FUNCTION pcs_landing_pad
    .cfi_def_cfa_offset 0
    endbr64
    /* The unwinder has used the slot to get here. Make it point to the stash again. */
    lea pcs_trampoline(%rip), %rcx
    mov %rcx, -8(%rsp)
    STEP_BACK
    push %rax
    push %rdx
    and $-16, %rsp
    lea 8(%rbp), %rdi
    call pcs_hook_unwinds
    mov -8(%rbp), %rdi
    mov -16(%rbp), %rax
    leave
    .cfi_def_cfa %rsp, 8
    .cfi_restore %rbp
    jmp *%rax
END_FUNCTION pcs_landing_pad

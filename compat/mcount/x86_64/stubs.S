/* The entry stubs. Each saves the general registers and the flags (see entries.c), and calls
 * dispatch.c. None assumes an aligned stack. */
#include "arch/shortcut.h"
#include "asm.h"

.macro ENTER
    endbr64
    SAVE_SCRATCH
    lea 8(%rbp), %rdi
.endm

.macro RESTORE_AND_RETURN
    LOAD_SCRATCH
    ret
.endm

    .hidden pcs_mcount_enter, pcs_mcount_enter_early, pcs_mcount_enter_late
    .hidden pcs_mcount_on, pcs_mcount_generated, pcs_mcount_lead_in

/* -pg: after the prologue. */
FUNCTION mcount
    ENTER
    mov %r13, %rsi
    call pcs_mcount_enter_late
    RESTORE_AND_RETURN
END_FUNCTION mcount

/* -pg -mfentry: before it. */
FUNCTION __fentry__
    ENTER
    call pcs_mcount_enter_early
    RESTORE_AND_RETURN
END_FUNCTION __fentry__

/* A patched entry pushes its return address and jumps here. The processor knows of no call, so a ret
 * would upset its prediction of every return further out. */
FUNCTION pcs_mcount_on
    ENTER
    lea 16(%rbp), %rsi
    movabs $1 << PCS_SHORTCUT_PAIRED_BIT, %rdx
    call pcs_mcount_enter
    test %al, %al
    jz .Lunpaired
    .cfi_remember_state
    LOAD_SCRATCH
    notrack jmp *pcs_mcount_lead_in(%rip)
    .cfi_restore_state
.Lunpaired:
    LOAD_SCRATCH
    lea 8(%rsp), %rsp
    .cfi_def_cfa_offset 0
    notrack jmp *-8(%rsp)
END_FUNCTION pcs_mcount_on

FUNCTION pcs_mcount_generated
    ENTER
    mov %r11, %rsi
    xor %edx, %edx
    call pcs_mcount_enter
    RESTORE_AND_RETURN
END_FUNCTION pcs_mcount_generated

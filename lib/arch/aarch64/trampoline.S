/* The one trampoline of all return hooks, and the landing pad for unwinders that pass it.
 *
 * Both start by pushing a frame record with the trampoline's address, which lands on the hook's key.
 * Their frame then looks like that of a function which the hooked frame's caller has called, and
 * which has the hook on its own slot. */
#include "arch/shortcut.h"
#include "arch/stash_rule.h"
#include "asm.h"

    .hidden pcs_stash, pcs_hook_personality, pcs_hook_fire, pcs_hook_shortcut, pcs_hook_unwinds
    .globl pcs_trampoline, pcs_trampoline_detour, pcs_trampoline_end
    .hidden pcs_trampoline, pcs_trampoline_detour, pcs_trampoline_end

    .text
    .p2align 6
    .quad PCS_SHORTCUT_STAMP
    .quad pcs_hook_shortcut - .
    .quad pcs_stash - .
    udf #0

/* An unwinder that finds the trampoline in a slot looks up the byte before it. */
pcslot_hooked_frame:
    .cfi_startproc simple
    .cfi_personality 0x1b, pcs_hook_personality
    .cfi_def_cfa 31, 0
    STASH_RULE 30
    nop
    .cfi_endproc
    .size pcslot_hooked_frame, 4

.macro RESTORE
    ldp x18, x0, [sp, #144]
    msr nzcv, x0
    LOW_REGISTERS ldp
.endm

/* Not typed as a function, so that no tracer patches its first instructions. longjmp and setcontext
 * come here by a jump. */
pcs_trampoline:
    .cfi_startproc
    BTI_JC
    adr x30, pcs_trampoline /* a tracer that jumps here leaves its own trampoline there */
    PUSH_RECORD
    sub sp, sp, #160
    LOW_REGISTERS stp
    mrs x0, nzcv
    stp x18, x0, [sp, #144]
    add x0, x29, #8
    bl pcs_hook_fire
    cbnz x0, pcs_trampoline_detour
    .cfi_remember_state
    RESTORE
    POP_RECORD
    ret /* a branch would need a landing pad after the call */
    .cfi_restore_state

/* The target goes into x30. At the last instruction the caller's address is nowhere, which the rule
 * says by naming a register that no frame has. */
pcs_trampoline_detour:
    mov x30, x0
    adrp x0, :gottprel:pcs_this_thread
    ldr x0, [x0, #:gottprel_lo12:pcs_this_thread]
    mrs x2, tpidr_el0
    str x1, [x2, x0] /* pcs_change_end */
    RESTORE
    mov sp, x29
    .cfi_def_cfa_register 31
    ldr x29, [sp], #16
    .cfi_def_cfa_offset 0
    .cfi_restore 29
    .cfi_register 30, 33
    ret
    .cfi_endproc
pcs_trampoline_end:

    /* With no unwind information for the instruction before it, a walk that meets the pad's address
     * in a slot ends in an error and not in a wrong frame. */
    udf #0

/* The unwinder has left the hooked function, and passes the exception and its own _Unwind_Resume. */
    .hidden pcs_landing_pad
FUNCTION pcs_landing_pad
    .cfi_register 30, 33
    BTI_JC
    adr x30, pcs_trampoline
    .cfi_restore 30
    PUSH_RECORD
    stp x0, x1, [sp, #-16]!
    add x0, x29, #8
    bl pcs_hook_unwinds
    ldp x0, x16, [sp]
    POP_RECORD
    br x16
END_FUNCTION pcs_landing_pad

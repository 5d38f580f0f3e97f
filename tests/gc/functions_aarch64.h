/* The text of functions that threads.c and roots.c describe. */
#define IN_BRACKET                                                                         \
    ".globl in_bracket\n"                                                                  \
    "in_bracket: .cfi_startproc; paciasp; .cfi_negate_ra_state\n"                          \
    "sub sp, sp, 528; .cfi_def_cfa_offset 528; str x30, [sp, 512]; .cfi_offset x30, -16\n" \
    "mov x0, sp; bl pcslot_native_enter\n"                                                 \
    "adrp x0, bracketed; ldr x0, [x0, :lo12:bracketed]; blr x0\n"                          \
    "mov x0, sp; bl pcslot_native_leave\n"                                                 \
    "ldr x30, [sp, 512]; .cfi_restore x30; add sp, sp, 528; .cfi_def_cfa_offset 0\n"       \
    "autiasp; .cfi_negate_ra_state; ret; .cfi_endproc"

/* The third place is the upper half of the last vector register. */
#define TRAP_HOLDING                                                               \
    "trap_holding: .cfi_startproc; mov v31.d[1], x0; add x0, x0, 1; fmov d7, x0\n" \
    "add x10, x0, 1; mov x0, 0; brk 0; ret; .cfi_endproc"

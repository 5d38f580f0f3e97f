/* The text of a function that calls.c describes. */
#define TAIL_CALLS                                                            \
    "tail_calls: .cfi_startproc; paciasp; .cfi_negate_ra_state\n"             \
    "stp x30, x1, [sp, -16]!; .cfi_def_cfa_offset 16; .cfi_offset x30, -16\n" \
    "mov x2, sp; bl hook_next\n"                                              \
    "ldp x30, x1, [sp], 16; .cfi_def_cfa_offset 0; .cfi_restore x30\n"        \
    "autiasp; .cfi_negate_ra_state; cmp x0, x1; b.ne tail_calls; ret; .cfi_endproc"

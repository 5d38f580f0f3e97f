/* The text of a function that frames.c describes. */
#define MISLEADING                                                           \
    ".globl misleading_loop, misleading_end\n"                               \
    "misleading: .cfi_startproc; stp x29, x30, [sp, -16]!\n"                 \
    ".cfi_def_cfa_offset 16; .cfi_offset x29, -16; .cfi_offset x30, -8\n"    \
    "mov x29, x1; .cfi_def_cfa_register x29\n"                               \
    "misleading_loop:" COUNT_DOWN "misleading_end: ldp x29, x30, [sp], 16\n" \
    ".cfi_def_cfa sp, 0; .cfi_restore x29; .cfi_restore x30; ret; .cfi_endproc"

/* The text of a function that frames.c describes. */
#define MISLEADING                                                                   \
    "misleading: .cfi_startproc\n"                                                   \
    "push %rbp; .cfi_adjust_cfa_offset 8; .cfi_offset %rbp, -16\n"                   \
    "mov %rsi, %rbp; .cfi_def_cfa_register %rbp\n"                                   \
    "misleading_loop:" COUNT_DOWN "misleading_end: pop %rbp; .cfi_def_cfa %rsp, 8\n" \
    "ret; .cfi_endproc"

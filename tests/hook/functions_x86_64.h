/* The text of a function that calls.c describes. */
#define TAIL_CALLS                                          \
    "tail_calls: .cfi_startproc; mov %rsp, %rdx\n"          \
    "push %rsi; .cfi_adjust_cfa_offset 8; call hook_next\n" \
    "pop %rsi; .cfi_adjust_cfa_offset -8\n"                 \
    "mov %rax, %rdi; cmp %rsi, %rdi; jne tail_calls; ret; .cfi_endproc"

/* The text of functions that threads.c and roots.c describe. */
#define IN_BRACKET                                                          \
    ".globl in_bracket\n"                                                   \
    "in_bracket: .cfi_startproc; sub $520, %rsp; .cfi_def_cfa_offset 528\n" \
    "mov %rsp, %rdi; call pcslot_native_enter@PLT\n"                        \
    "call *bracketed(%rip)\n"                                               \
    "mov %rsp, %rdi; call pcslot_native_leave@PLT\n"                        \
    "add $520, %rsp; .cfi_def_cfa_offset 8; ret; .cfi_endproc"

/* The third place is the red zone. */
#define TRAP_HOLDING                                                                   \
    "trap_holding: .cfi_startproc; mov %rdi, -120(%rsp); inc %rdi; movq %rdi, %xmm7\n" \
    "lea 1(%rdi), %r10; xor %edi, %edi; int3; ret; .cfi_endproc"

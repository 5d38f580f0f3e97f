/* See cpu.h. */
#define ELF_MACHINE EM_X86_64
#define HAS_LINK_REGISTER 0

/* A register that calls preserve, another, and one that they do not. */
#define KEPT_NAME "rbx"
#define KEPT_REGISTER PCSLOT_X86_64_RBX
#define OTHER_KEPT_NAME "r12"
#define OTHER_KEPT_REGISTER PCSLOT_X86_64_R12
#define SCRATCH_NAME "rcx"
#define SCRATCH_REGISTER PCSLOT_X86_64_RCX
#define FP_REGISTER PCSLOT_X86_64_RBP
static const unsigned kept_registers[] = {3, 6, 12, 13, 14, 15};

/* Code that is filled with this byte traps. */
#define POISON 0xcc
#define CODE_ALIGNMENT 1
/* Raises SIGTRAP. The handler calls pass_trap(). */
#define TRAP "int3"
/* Raises SIGILL. */
#define ILLEGAL "ud2"
#define ILLEGAL_SIZE 2
/* Loops as often as the first argument says. */
#define COUNT_DOWN "1: dec %rdi; jnz 1b\n"
/* A whole function: calls its first argument from a frame as large as the symbol `frame` says. */
#define CALL_FROM_FRAME                                             \
    "sub $frame - 8, %rsp; .cfi_def_cfa_offset frame; call *%rdi\n" \
    "add $frame - 8, %rsp; .cfi_def_cfa_offset 8; ret\n"

/* A return address without its signature. */
UNSEEN uintptr_t stripped(uintptr_t address)
{
    return address;
}

/* Whether the instruction is a system call, or locks memory. */
static inline bool is_slow_instruction(const unsigned char *pc)
{
    while (*pc == 0x66 || *pc == 0x64 || (*pc & 0xf0) == 0x40)
        pc++;
    bool exchanges_memory = (pc[0] & 0xfe) == 0x86 && pc[1] < 0xc0;
    return pc[0] == 0xf0 || exchanges_memory || (pc[0] == 0x0f && pc[1] == 0x05);
}

#define READ_SP(variable) __asm__ volatile("mov %%rsp, %0" : "=r"(variable))

#ifndef _WIN32
/* The general registers, the pc and the flags. */
#define CONTEXT_WORDS NGREG

UNSEEN uintptr_t *context_words(ucontext_t *context)
{
    return (uintptr_t *)context->uc_mcontext.gregs;
}

#define CONTEXT_PC REG_RIP
#define CONTEXT_RETURN REG_RIP /* where swapcontext keeps its return address */
#define CONTEXT_SP REG_RSP
#define CONTEXT_FP REG_RBP

UNSEEN void pass_trap(ucontext_t *context)
{
    (void)context;
}

/* With no help from the C library, whose calls a tracer may see. */
UNSEEN long system_call(long number, long a, long b, long c, long d, long e)
{
    register long r10 __asm__("r10") = d;
    register long r8 __asm__("r8") = e;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8)
                     : "rcx", "r11", "memory");
    return number;
}
#endif

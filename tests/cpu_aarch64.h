/* See cpu.h, and cpu_x86_64.h for what the names mean. */
#define ELF_MACHINE EM_AARCH64
#define HAS_LINK_REGISTER 1

#define KEPT_NAME "x19"
#define KEPT_REGISTER PCSLOT_AARCH64_X19
#define OTHER_KEPT_NAME "x20"
#define OTHER_KEPT_REGISTER PCSLOT_AARCH64_X20
#define SCRATCH_NAME "x9"
#define SCRATCH_REGISTER PCSLOT_AARCH64_X9
#define FP_REGISTER PCSLOT_AARCH64_FP
static const unsigned kept_registers[] = {19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29};

#define POISON 0
#define CODE_ALIGNMENT 4
#define TRAP "brk #0"
#define ILLEGAL ".inst 0"
#define ILLEGAL_SIZE 4
#define COUNT_DOWN "1: subs x0, x0, #1; b.ne 1b\n"
#define CALL_FROM_FRAME                                       \
    "sub sp, sp, frame; .cfi_def_cfa_offset frame\n"          \
    "str x30, [sp, frame - 8]; .cfi_offset x30, -8; blr x0\n" \
    "ldr x30, [sp, frame - 8]; .cfi_restore x30\n"            \
    "add sp, sp, frame; .cfi_def_cfa_offset 0; ret\n"

#define CONTEXT_WORDS 34

UNSEEN uintptr_t *context_words(ucontext_t *context)
{
    return (uintptr_t *)((char *)&context->uc_mcontext + offsetof(mcontext_t, regs));
}

#define CONTEXT_FP 29
#define CONTEXT_LR 30
#define CONTEXT_RETURN 1
#define CONTEXT_SP 31
#define CONTEXT_PC 32
#define CONTEXT_FLAGS 33

UNSEEN void pass_trap(ucontext_t *context)
{
    context_words(context)[CONTEXT_PC] += 4;
}

UNSEEN uintptr_t stripped(uintptr_t address)
{
    return address & (((uintptr_t)1 << 48) - 1);
}

static inline bool is_slow_instruction(const unsigned char *pc)
{
    uint32_t instruction = *(const uint32_t *)pc;
    return instruction == 0xd4000001 ||                /* svc */
           (instruction & 0x3f800000) == 0x08000000 || /* ldxr, stxr */
           (instruction & 0x3fa00000) == 0x08a00000 || /* cas */
           (instruction & 0x3f200c00) == 0x38200000;   /* swp, ldadd and their kind */
}

#define READ_SP(variable) __asm__ volatile("mov %0, sp" : "=r"(variable))

UNSEEN long system_call(long number, long a, long b, long c, long d, long e)
{
    register long x8 __asm__("x8") = number;
    register long x0 __asm__("x0") = a;
    register long x1 __asm__("x1") = b;
    register long x2 __asm__("x2") = c;
    register long x3 __asm__("x3") = d;
    register long x4 __asm__("x4") = e;
    __asm__ volatile("svc #0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4) : "memory");
    return x0;
}

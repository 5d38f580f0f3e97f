/* Register numbers, and a set of registers to start a walk from. */
#ifndef PCSLOT_REGISTERS_H
#define PCSLOT_REGISTERS_H

#include <pcslot/base.h>

PCSLOT_BEGIN_DECLS

/* General registers go by their DWARF numbers. */
enum {
    PCSLOT_X86_64_RAX = 0,
    PCSLOT_X86_64_RDX = 1,
    PCSLOT_X86_64_RCX = 2,
    PCSLOT_X86_64_RBX = 3,
    PCSLOT_X86_64_RSI = 4,
    PCSLOT_X86_64_RDI = 5,
    PCSLOT_X86_64_RBP = 6,
    PCSLOT_X86_64_RSP = 7,
    PCSLOT_X86_64_R8 = 8,
    PCSLOT_X86_64_R9 = 9,
    PCSLOT_X86_64_R10 = 10,
    PCSLOT_X86_64_R11 = 11,
    PCSLOT_X86_64_R12 = 12,
    PCSLOT_X86_64_R13 = 13,
    PCSLOT_X86_64_R14 = 14,
    PCSLOT_X86_64_R15 = 15
};

enum {
    PCSLOT_AARCH64_X0 = 0,
    PCSLOT_AARCH64_X1 = 1,
    PCSLOT_AARCH64_X2 = 2,
    PCSLOT_AARCH64_X3 = 3,
    PCSLOT_AARCH64_X4 = 4,
    PCSLOT_AARCH64_X5 = 5,
    PCSLOT_AARCH64_X6 = 6,
    PCSLOT_AARCH64_X7 = 7,
    PCSLOT_AARCH64_X8 = 8,
    PCSLOT_AARCH64_X9 = 9,
    PCSLOT_AARCH64_X10 = 10,
    PCSLOT_AARCH64_X11 = 11,
    PCSLOT_AARCH64_X12 = 12,
    PCSLOT_AARCH64_X13 = 13,
    PCSLOT_AARCH64_X14 = 14,
    PCSLOT_AARCH64_X15 = 15,
    PCSLOT_AARCH64_X16 = 16,
    PCSLOT_AARCH64_X17 = 17,
    PCSLOT_AARCH64_X18 = 18,
    PCSLOT_AARCH64_X19 = 19,
    PCSLOT_AARCH64_X20 = 20,
    PCSLOT_AARCH64_X21 = 21,
    PCSLOT_AARCH64_X22 = 22,
    PCSLOT_AARCH64_X23 = 23,
    PCSLOT_AARCH64_X24 = 24,
    PCSLOT_AARCH64_X25 = 25,
    PCSLOT_AARCH64_X26 = 26,
    PCSLOT_AARCH64_X27 = 27,
    PCSLOT_AARCH64_X28 = 28,
    PCSLOT_AARCH64_FP = 29,
    PCSLOT_AARCH64_LR = 30,
    PCSLOT_AARCH64_SP = 31
};

#define PCSLOT_MAX_REGISTERS 32

/* Where a function leaves an integer or a pointer that it returns, on every architecture. */
#define PCSLOT_RESULT_REGISTER 0

/* aarch64: a return address is signed with this key, and with the caller's sp as the modifier.
 * Other architectures refuse these flags. */
#define PCSLOT_SIGNED_A 0x40u
#define PCSLOT_SIGNED_B 0x80u

/* The state of one frame. A walk uses the struct in place, so it must outlive the walk, and
 * rewriting the first frame's pc or registers writes into it. */
typedef struct pcslot_registers {
    size_t size;
    uintptr_t pc;
    uintptr_t sp;
    uintptr_t fp;
    /* If not NULL, the stack word that holds the pc; `pc` is then ignored. */
    uintptr_t *slot;
    /* Bit n says that gpr[n] is valid. The stack and frame pointers are always `sp` and `fp`. */
    uint64_t known;
    uintptr_t gpr[PCSLOT_MAX_REGISTERS];
    uint64_t flags; /* PCSLOT_SIGNED_A or _B, if the return address in `pc` or `slot` is signed */
} pcslot_registers;

PCSLOT_END_DECLS

#endif

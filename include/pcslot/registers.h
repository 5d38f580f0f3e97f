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

#define PCSLOT_MAX_REGISTERS 32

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
} pcslot_registers;

PCSLOT_END_DECLS

#endif

/* Registers in saved contexts. */
#include "arch/arch.h"

#include <ucontext.h>

const uint8_t pcs_saved_number[PCS_SAVED_COUNT] = {
    PCSLOT_X86_64_RBP, PCSLOT_X86_64_RBX, PCSLOT_X86_64_R12,
    PCSLOT_X86_64_R13, PCSLOT_X86_64_R14, PCSLOT_X86_64_R15,
};

int pcs_saved_index(unsigned number)
{
    for (int i = 0; i < PCS_SAVED_COUNT; i++)
        if (pcs_saved_number[i] == number)
            return i;
    return -1;
}

uintptr_t *pcs_context_register(void *context, unsigned number)
{
    static const uint8_t place[PCS_REG_COUNT] = {
        REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP, REG_R8,
        REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP,
    };
    return (uintptr_t *)&((ucontext_t *)context)->uc_mcontext.gregs[place[number]];
}

void *pcs_signal_context(uintptr_t sp)
{
    return (void *)sp;
}

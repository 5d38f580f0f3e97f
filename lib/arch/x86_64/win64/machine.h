/* Constants and inline functions for x86-64 with Microsoft's ABI. */
#ifndef PCS_MACHINE_H
#define PCS_MACHINE_H

#include "internal.h"

#define PCS_REG_FP 6
#define PCS_REG_SP 7
#define PCS_REG_PC 16
#define PCS_REG_COUNT 17
#define PCS_SAVED_COUNT 8
#define PCS_SAVED_VECTOR_WORDS 20u /* xmm6 to xmm15 */
#define PCS_RED_ZONE 0u
#define PCS_HOME_AREA 32u
#define PCS_CHAIN_ENDS_FRAME 0

/* In words from the caller's sp: the slot, and the caller's fp in a frame-pointer chain. */
#define PCS_SLOT_OFFSET (-1)
#define PCS_CHAIN_OFFSET (-2)

PCS_INLINE uint64_t pcs_arch_cycles(void)
{
    return __builtin_ia32_rdtsc();
}

/* Whether the calling thread has a hardware shadow stack. Without one, rdssp is a no-op. */
PCS_INLINE bool pcs_arch_shadow_stack(void)
{
    uintptr_t pointer = 0;
    __asm__ volatile("rdsspq %0" : "+r"(pointer));
    return pointer != 0;
}

/* The thread's environment block, read afresh each time: a fiber can change threads. */
PCS_INLINE uintptr_t pcs_arch_thread_pointer(void)
{
    uintptr_t pointer;
    __asm__ volatile("mov %%gs:0x30, %0" : "=r"(pointer));
    return pointer;
}

#endif

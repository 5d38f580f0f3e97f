/* What only the files for Windows need from the architecture. Everything is signal-safe. */
#ifndef PCS_WIN64_H
#define PCS_WIN64_H

#include "arch/arch.h"

/* A register's number by its encoding in instructions and unwind codes, and the other way. */
extern const uint8_t pcs_number_of[16];
unsigned pcs_encoding_of(unsigned number);

/* What is left of an epilogue. Places are in bytes from the register `base`. */
struct pcs_epilogue {
    uint8_t base;
    int32_t slot;
    uint32_t pops; /* by register number */
    int32_t popped[PCS_REG_PC];
    /* If not NULL, the code only jumps there, so that the frame is as it will be there. */
    const uint8_t *continues;
};

/* Whether the code at `pc` leaves its function, which is [begin, end), and does nothing else. It
 * reads only inside [low, high). */
bool pcs_read_epilogue(const uint8_t *pc, const uint8_t *begin, const uint8_t *end,
                       const uint8_t *low, const uint8_t *high, struct pcs_epilogue *epilogue);

/* How many bytes code that has no function table entry has pushed at `pc`. The ABI says none. */
size_t pcs_leaf_frame_size(const uint8_t *pc, const uint8_t *low, const uint8_t *high);

/* Whether `pc` is at the ret that follows a syscall. */
bool pcs_ends_system_call(const uint8_t *pc, const uint8_t *low, const uint8_t *high);

/* Calls `function` in a frame whose exception handler is pcs_guard_handler, and gives PCSLOT_OK.
 * The handler makes it give another status by unwinding to pcs_guard_recovery. */
pcslot_status pcs_call_guarded(void *argument, void (*function)(void *argument));

/* Calls pcs_hook_leave from a frame that looks as if the slot's own caller had called it, with the
 * callee-saved registers in `saved`. It stores them there again afterwards. */
void pcs_land(uintptr_t *slot, pcslot_return_reason reason, uintptr_t *saved);

#endif

/* What the library needs from a processor architecture. Everything is signal-safe.
 *
 * machine.h, which configure picks, defines the constants and the inline functions. */
#ifndef PCS_ARCH_H
#define PCS_ARCH_H

#include "internal.h"
#include "machine.h"

#pragma GCC visibility push(hidden)

/* Callee-saved registers go by an index of their own, and the frame pointer's is 0. */
extern const uint8_t pcs_saved_number[PCS_SAVED_COUNT];
/* The index of a register number, or -1 if calls do not preserve it. */
int pcs_saved_index(unsigned number);

/* What the entry stub of a function that walks "from here" leaves on the stack. It loads the
 * registers from here again on the way out. */
struct pcs_here {
    uintptr_t saved[PCS_SAVED_COUNT];
    uintptr_t return_address;
};

void pcs_arch_init(void);

/* A register in a ucontext_t, by number. PCS_REG_PC is the pc. */
uintptr_t *pcs_context_register(void *context, unsigned number);
/* The ucontext_t of a signal trampoline's frame. */
void *pcs_signal_context(uintptr_t sp);
/* Where an interrupted context has the vector registers, and where its signal frame ends. */
void pcs_context_vectors(void *context, uintptr_t **low, uintptr_t **high);
uintptr_t pcs_signal_frame_end(void *context);

/* Calls `function` and gives true. A fault handler makes it give false instead, by resuming at
 * pcs_guard_recovery with the sp of the frame whose pc is pcs_guard_return. */
bool pcs_guarded(void *argument, void (*function)(void *argument));
extern const char pcs_guard_return[];
extern const char pcs_guard_recovery[];

/* The next three read code, and only inside [low, high). */
bool pcs_is_signal_return(const uint8_t *pc, const uint8_t *high);
bool pcs_follows_call(const uint8_t *pc, const uint8_t *low);

/* If `pc` is in a linker's PLT stub, the distance from sp to the caller's sp, else 0. */
size_t pcs_plt_frame_size(const uint8_t *pc, const uint8_t *low, const uint8_t *high);

/* Reads a function with a frame-pointer chain, stopped at `pc`. If it is in the usual prologue or
 * about to return, gives the distance from sp to the caller's sp, else 0. */
size_t pcs_guess_edge(const uint8_t *pc, const uint8_t *low, const uint8_t *high);

/* What return hooks put into slots. It saves the general registers and the flags, calls
 * pcs_hook_fire, restores them, and goes to where the slot then points. */
extern const char pcs_trampoline[];
/* From here to the end, the trampoline is leaving for a redirection's target instead. */
extern const char pcs_trampoline_detour[];
extern const char pcs_trampoline_end[];
/* Where the personality routine sends an unwinder: see hook/unwinding.c. */
extern const char pcs_landing_pad[];

/* These call `function` with `argument` and the place where they have saved the floating-point
 * state and the vector registers: those that can hold results, or all. */
typedef void (*pcs_kept_fn)(void *argument, void *vectors);
void pcs_keep_results(void *argument, pcs_kept_fn function);
void pcs_keep_all(void *argument, pcs_kept_fn function);

/* The saved copies of registers, or NULL. */
uintptr_t *pcs_saved_general(uintptr_t *slot, unsigned number);
void *pcs_saved_vector(void *vectors, unsigned number, bool all);
long double *pcs_saved_x87(void *vectors, unsigned number);

#pragma GCC visibility pop

#endif

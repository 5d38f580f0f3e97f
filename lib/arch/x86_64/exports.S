/* The exported symbols, the note that lets copies of the library find each other (see root.c), and
 * the stubs of functions that start a walk at their caller. */
#include "asm.h"

    .section .note.pcslot, "a", @note
    .p2align 2
    .long 7, 4, 1
    .asciz "pcslot"
    .p2align 2
    .long pcs_copy - .

    .set entry, 16 /* past the table's header */
.macro EXPORT name
FUNCTION \name
    endbr64
    jmp *pcs_copy + entry(%rip)
END_FUNCTION \name
    .set entry, entry + 8
.endm

#define PCS_FUNCTION(name) EXPORT pcslot_##name
#include "api.def"

/* Calls NAME_from with a struct pcs_here as one more argument. */
.macro FROM_HERE name, argument
    .hidden \name
FUNCTION \name
    endbr64
    SAVE_CALLEE_SAVED
    lea 8(%rsp), \argument
    call \name\()_from
    LOAD_CALLEE_SAVED
    ret
END_FUNCTION \name
.endm

FROM_HERE pcs_iter_init, %rdx
FROM_HERE pcs_backtrace, %rdx
FROM_HERE pcs_backtrace_slots, %rcx
FROM_HERE pcs_relocate, %rdx
FROM_HERE pcs_walk_here, %rcx
FROM_HERE pcs_safepoint, %rdi
FROM_HERE pcs_native_enter, %rsi
FROM_HERE pcs_native_leave, %rsi
FROM_HERE pcs_native_call_back, %rdx
FROM_HERE pcs_world_stop, %rcx

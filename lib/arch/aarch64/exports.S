/* The exported symbols, the note that lets copies of the library find each other (see root.c), and
 * the stubs of functions that start a walk at their caller. */
#include "asm.h"

    .section .note.pcslot, "a", %note
    .p2align 2
    .long 7, 4, 1
    .asciz "pcslot"
    .p2align 2
    .long pcs_copy - .

    .hidden pcs_copy
    .set entry, 16 /* past the table's header */
.macro EXPORT name
FUNCTION \name
    BTI_C
    adrp x16, pcs_copy + entry
    ldr x16, [x16, #:lo12:pcs_copy + entry]
    br x16
END_FUNCTION \name
    .set entry, entry + 8
.endm

#define PCS_FUNCTION(name) EXPORT pcslot_##name
#include "api.def"

/* Calls NAME_from with a struct pcs_here as one more argument. */
.macro FROM_HERE name, argument
    .hidden \name
FUNCTION \name
    BTI_C
    SAVE_CALLEE_SAVED
    mov x\argument, sp
    bl \name\()_from
    LOAD_CALLEE_SAVED
    ret
END_FUNCTION \name
.endm

#define PCS_FROM_HERE(name, arguments) FROM_HERE pcs_##name, arguments
#include "from_here.def"

/* The exported symbols, the note that lets copies of the library find each other (see root.c), and
 * the stubs of functions that start a walk at their caller. */
#include "asm.h"

    .section .pcslot, "dr"
    .p2align 2
    .globl pcs_copy_note
pcs_copy_note:
    .ascii "pcslot\0\1"
    .rva pcs_copy

    .set entry, 16 /* past the table's header */
.macro EXPORT name
FUNCTION \name
    .seh_endprologue
    jmp *pcs_copy + entry(%rip)
END_FUNCTION \name
    .set entry, entry + 8
.endm

#define PCS_FUNCTION(name) EXPORT pcslot_##name
#include "api.def"

#define HERE 200 /* past the home area, a fifth argument and ten vectors */

/* Calls NAME_from with a struct pcs_here as one more argument. */
.macro FROM_HERE name, argument
FUNCTION \name
    SAVE_CALLEE_SAVED HERE
    .irp number, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
    movups %xmm\number, HERE - 16 * (16 - \number)(%rsp)
    .endr
    lea HERE(%rsp), %rax
    mov %rax, \argument
    call \name\()_from
    nop /* the system would take a return address at the epilogue for one inside it */
    LOAD_CALLEE_SAVED HERE
    ret
END_FUNCTION \name
.endm

#define ARGUMENT_0 %rcx
#define ARGUMENT_1 %rdx
#define ARGUMENT_2 %r8
#define ARGUMENT_3 %r9
#define ARGUMENT_4 HOME_AREA(%rsp)
#define PCS_FROM_HERE(name, arguments) FROM_HERE pcs_##name, ARGUMENT_##arguments
#include "from_here.def"

/* The entry stubs for Windows. Each saves the general registers and the flags (see entries.c), and
 * calls dispatch.c. None assumes an aligned stack. */
#include "arch/x86_64/scratch.h"

#include <asm.h>

.macro STUB name
FRAMED_FUNCTION \name
    PUSH_SCRATCH
    sub $HOME_AREA, %rsp
    and $-16, %rsp
    lea 8(%rbp), %rcx
    xor %r8d, %r8d
.endm

.macro END_STUB name, dispatcher
    call \dispatcher
    FETCH_SCRATCH
    FRAMED_RETURN
END_FUNCTION \name
.endm

/* -pg, with or without -mfentry: before the prologue. */
STUB __fentry__
END_STUB __fentry__, pcs_mcount_enter_early

STUB pcs_mcount_on
    lea 16(%rbp), %rdx
END_STUB pcs_mcount_on, pcs_mcount_enter

STUB pcs_mcount_generated
    mov %r11, %rdx
END_STUB pcs_mcount_generated, pcs_mcount_enter

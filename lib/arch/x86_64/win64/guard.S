/* pcs_call_guarded: a call with a frame-based exception handler, which gcc's C cannot express. */
#include "asm.h"

FUNCTION pcs_call_guarded
    .seh_handler pcs_guard_handler, @except
    sub $40, %rsp
    .seh_stackalloc 40
    .seh_endprologue
    call *%rdx
    xor %eax, %eax
    .globl pcs_guard_recovery
pcs_guard_recovery:
    add $40, %rsp
    ret
END_FUNCTION pcs_call_guarded

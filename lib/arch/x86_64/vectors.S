/* pcs_keep_results and pcs_keep_all: call a function without changing the floating-point state or
 * the vector registers. xsave would do it in ten times as long.
 *
 * The function runs with floating-point traps masked, or its arithmetic could kill the program.
 *
 * Assumes that TOP = 0 means an empty x87 stack, as in compiled code: eight x87 values and MMX
 * registers are not kept, nor are AMX tiles. */
#include "vectors.h"

#include <asm.h> /* Win64 has its own */

#define NUMBERS 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31

.macro SAVE instruction, kind, count
    .irp n, NUMBERS
    .if \n < \count
    \instruction %\kind\n, PCS_AREA_VECTORS + 64 * \n(%rsp)
    .endif
    .endr
.endm

.macro LOAD instruction, kind, first, count
    .irp n, NUMBERS
    .if \n >= \first && \n < \count
    \instruction PCS_AREA_VECTORS + 64 * \n(%rsp), %\kind\n
    .endif
    .endr
.endm

.macro MASKS instruction, save
    .irp n, 0,1,2,3,4,5,6,7
    .if \save
    \instruction %k\n, PCS_AREA_MASKS + 8 * \n(%rsp)
    .else
    \instruction PCS_AREA_MASKS + 8 * \n(%rsp), %k\n
    .endif
    .endr
.endm

.macro ALL_MASKS save
    cmpl $PCS_AVX512BW, pcs_vector_width(%rip)
    jne 7f
    MASKS kmovq, \save
    jmp 8f
7:  MASKS kmovw, \save
8:
.endm

/* Gathers the saved registers' bits into register 0, starting at a byte offset into each. */
.macro GATHER load, or, kind, offset, count
    \load PCS_AREA_VECTORS + \offset(%rsp), %\kind\()0
    .irp n, NUMBERS
    .if \n > 0 && \n < \count
    \or PCS_AREA_VECTORS + 64 * \n + \offset(%rsp), %\kind\()0, %\kind\()0
    .endif
    .endr
.endm

/* `low` of the first 16 registers are kept, and `total` with AVX-512. */
.macro KEEP name, low, total
FRAMED_FUNCTION \name
    sub $(PCS_AREA_VECTORS + 64 * \total), %rsp
    and $-64, %rsp

    cmpl $PCS_AVX, pcs_vector_width(%rip)
    jb .Lsave_sse\@
    je .Lsave_avx\@
    SAVE vmovdqa64, zmm, \total
    .if \total > 16
    ALL_MASKS 1
    .endif
.Lclean\@:
    vzeroupper
.Lsaved\@:
    stmxcsr PCS_AREA_MXCSR(%rsp)
    fnstcw PCS_AREA_CONTROL(%rsp)
    fnstsw PCS_AREA_STATUS(%rsp)
    movzwl PCS_AREA_STATUS(%rsp), %eax
    test $PCS_X87_TOP, %eax
    jnz .Lsave_x87\@
    movzwl PCS_AREA_CONTROL(%rsp), %eax
    not %eax
    test $PCS_X87_MASKS, %al
    jnz .Lsave_x87\@
    movb $0, PCS_AREA_HAS_X87(%rsp)
.Lx87_saved\@:
    mov PCS_AREA_MXCSR(%rsp), %eax
    not %eax
    test $PCS_MXCSR_MASKS, %eax
    jnz .Lmask_traps\@
.Lcall\@:
    CALL_SECOND_WITH_SP

    cmpb $0, PCS_AREA_HAS_X87(%rsp)
    jne .Lload_x87\@
    fnstsw PCS_AREA_SCRATCH(%rsp)
    movzwl PCS_AREA_SCRATCH(%rsp), %eax
    cmp PCS_AREA_STATUS(%rsp), %ax
    jne .Lload_status\@
    fnstcw PCS_AREA_SCRATCH(%rsp)
    movzwl PCS_AREA_SCRATCH(%rsp), %eax
    cmp PCS_AREA_CONTROL(%rsp), %ax
    jne .Lload_status\@
.Lx87_done\@:
    ldmxcsr PCS_AREA_MXCSR(%rsp)
.Lload\@:
    /* Loading a wide register slows later SSE code down on many processors, until a vzeroupper that
     * such code never runs. So if all upper parts are zero, clear them and load the rest. */
    cmpl $PCS_AVX, pcs_vector_width(%rip)
    jb .Lload_sse\@
    je .Lload_avx\@
    GATHER vmovdqa64, vporq, zmm, 0, \low
    vptestmq %zmm0, %zmm0, %k1
    kmovw %k1, %eax
    .if \total > 16
    LOAD vmovdqa64, zmm, 16, 32
    ALL_MASKS 0
    .endif
    test $0xfc, %al
    jnz .Lload_zmm\@
.Lload_narrow\@:
    vzeroupper
.Lload_sse\@:
    LOAD movaps, xmm, 0, \low
.Ldone\@:
    FRAMED_RETURN

.Lsave_sse\@:
    SAVE movaps, xmm, \low
    jmp .Lsaved\@
.Lsave_avx\@:
    SAVE vmovdqa, ymm, \low
    jmp .Lclean\@
.Lload_avx\@:
    GATHER vmovdqa, vpor, xmm, 16, \low
    vptest %xmm0, %xmm0
    jz .Lload_narrow\@
    LOAD vmovdqa, ymm, 0, \low
    jmp .Ldone\@
.Lload_zmm\@:
    LOAD vmovdqa64, zmm, 0, \low
    jmp .Ldone\@

    /* None of these raises an exception, even one that is unmasked and pending. */
.Lsave_x87\@:
    fxsave64 PCS_AREA_X87(%rsp)
    fninit
    movb $1, PCS_AREA_HAS_X87(%rsp)
    jmp .Lx87_saved\@
.Lmask_traps\@:
    movl $PCS_MXCSR_MASKS, PCS_AREA_SCRATCH(%rsp)
    ldmxcsr PCS_AREA_SCRATCH(%rsp)
    jmp .Lcall\@
.Lload_x87\@:
    fxrstor64 PCS_AREA_X87(%rsp)
    jmp .Lload\@
.Lload_status\@:
    fnstenv PCS_AREA_SCRATCH(%rsp)
    movzwl PCS_AREA_CONTROL(%rsp), %eax
    mov %ax, PCS_AREA_SCRATCH(%rsp)
    movzwl PCS_AREA_STATUS(%rsp), %eax
    mov %ax, PCS_AREA_SCRATCH + 4(%rsp)
    fldenv PCS_AREA_SCRATCH(%rsp)
    jmp .Lx87_done\@
END_FUNCTION \name
.endm

KEEP pcs_keep_results, PCS_RESULT_VECTORS, PCS_RESULT_VECTORS
KEEP pcs_keep_all, 16, 32

/* A native caller that says where its callee returned to. */
#ifndef TESTS_AARCH64_TWO_EXITS_H
#define TESTS_AARCH64_TWO_EXITS_H

#include "code.h"

#define BY_SECOND_EXIT 1000

/* Gives callee(data), plus BY_SECOND_EXIT if that returns to second_exit. */
long two_exits(callee_fn callee, void *data);
extern const char first_exit[], second_exit[];

ASSEMBLY(".globl two_exits, first_exit, second_exit\n"
         "two_exits: .cfi_startproc; stp x29, x30, [sp, -16]!\n"
         ".cfi_def_cfa_offset 16; .cfi_offset x29, -16; .cfi_offset x30, -8\n"
         "mov x2, x0; mov x0, x1; blr x2\n"
         "first_exit: b 1f; bl two_exits\n" /* walks expect a call before a return address */
         "second_exit: add x0, x0, " EXPANDED(
             BY_SECOND_EXIT) "\n"
                             "1: ldp x29, x30, [sp], 16; .cfi_def_cfa_offset 0; .cfi_restore x29; "
                             ".cfi_restore x30\n"
                             "ret; .cfi_endproc");

/* Steps to its frame. */
static inline const pcslot_frame *frame_at(pcslot_iter *iter, const char *pc)
{
    const pcslot_frame *frame;
    do
        CHECK_OK(pcslot_iter_next(iter, &frame));
    while (frame->pc != (uintptr_t)pc);
    return frame;
}

#endif

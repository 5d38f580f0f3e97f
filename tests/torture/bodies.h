/* What bodies_*.S and the C++ code agree on. */
#ifndef TORTURE_BODIES_H
#define TORTURE_BODIES_H

/* Offsets in struct Call. */
#define CALL_CELL 0
#define CALL_NEXT 8
#define CALL_SPINS 16
#define CALL_POLL_WORD 24
#define CALL_POLL 32
#define CALL_ONWARD 40

/* What a body adds to its callee's result, and what a redirection adds to that. */
#define BODY_ADDS 0x100
#define REDIRECTION_ADDS 0x10000

#define TEMPLATE_EDGES 9

#ifdef __ASSEMBLER__
/* clang-format off */
/* These make up a struct Template. Label 0 is the code's start. */
#define TEMPLATE(name, base, resume, detour, end) \
    .section .rodata; .p2align 2; .globl name; name: .long base, resume - 0f, detour - 0f, end - 0f
#define EDGE(begin, end, frame_size, saved) .long begin - 0f, end - 0f, frame_size, saved
/* clang-format on */
#endif

#endif

/* Frame layouts: how a runtime describes the frames of its generated code.
 *
 * Offsets count bytes from the caller's sp: the value that sp has after the frame returns. On
 * x86-64 the return address is at -8, and a pushed frame pointer at -16. On aarch64 they are there
 * too, unless `return_offset` says otherwise. */
#ifndef PCSLOT_LAYOUT_H
#define PCSLOT_LAYOUT_H

#include <pcslot/base.h>
#include <pcslot/registers.h>

PCSLOT_BEGIN_DECLS

struct pcslot_frame;

/* Immutable, and shared by any number of code objects. NULL stands for a plain frame-pointer
 * chain, in code that leaves the other callee-saved registers alone. No layout can describe vector
 * registers, so published code must leave the callee-saved ones alone in any case. */
typedef struct pcslot_layout pcslot_layout;

typedef enum pcslot_layout_kind {
    PCSLOT_LAYOUT_FRAME_POINTER = 0, /* fp points at the caller's fp, below the return address */
    PCSLOT_LAYOUT_FIXED_SIZE = 1,    /* the caller's sp is sp + frame_size */
    PCSLOT_LAYOUT_CALLBACK = 2,
    PCSLOT_LAYOUT_EH_FRAME = 3,
    PCSLOT_LAYOUT_RANGE = 0x7fffffff
} pcslot_layout_kind;

/* A callee-saved register that the frame keeps on the stack. This struct and the next never grow.
 */
typedef struct pcslot_saved_register {
    uint32_t number;
    int32_t offset;
} pcslot_saved_register;

/* Instructions where the frame is not complete: part of a prologue or of an epilogue. For code
 * offsets in [begin, end), the caller's sp is sp + frame_size. The registers whose bits are set in
 * `saved` are in their places on the stack, and the others still hold the caller's values. On
 * aarch64 that goes for PCSLOT_AARCH64_LR too, and frame_size may be 0. */
typedef struct pcslot_edge {
    uint32_t begin;
    uint32_t end;
    uint32_t frame_size;
    uint32_t saved;
} pcslot_edge;

/* In pcslot_edge.saved: the return address is signed, with the layout's key. */
#define PCSLOT_EDGE_SIGNED 0x80000000u

/* What a step callback fills in. */
typedef struct pcslot_step {
    uintptr_t caller_sp;
    uintptr_t *return_slot;
    /* By register number: where the caller's value of each callee-saved register lives. It comes
     * filled in as if the frame saved none. NULL means that the value is lost. */
    uintptr_t *saved[PCSLOT_MAX_REGISTERS];
    uint64_t flags; /* PCSLOT_SIGNED_A or _B, if the return address is signed */
} pcslot_step;

/* Gets a frame whose kind, flags, pc, sp, fp and code are set. It gives PCSLOT_OK, PCSLOT_END for
 * the outermost frame, or an error to end the walk with. It must be signal-safe, and not read the
 * code, which may have moved. */
typedef pcslot_status (*pcslot_step_fn)(const struct pcslot_frame *frame, pcslot_step *step,
                                        void *data);

/* pcslot_layout_desc.flags: the code is interrupted only where the description holds, because the
 * edges are complete or because it is stopped only at polls. Without it, a precise walk of an
 * interrupted frame-pointer or fixed-size frame fails with PCSLOT_ERR_NOT_AT_CALL. */
#define PCSLOT_LAYOUT_INTERRUPTIBLE 0x10u
/* FRAME_POINTER and FIXED_SIZE: the code may change callee-saved registers that `saved` does not
 * list, as code from another's compiler may. Older frames then report them as unknown, and the code
 * cannot be published. */
#define PCSLOT_LAYOUT_CLOBBERS 0x20u
/* FRAME_POINTER and FIXED_SIZE take PCSLOT_SIGNED_A or PCSLOT_SIGNED_B here too. */

#define PCSLOT_MAX_LAYOUT_ITEMS 65536          /* edges; code words */
#define PCSLOT_MAX_EH_FRAME_SIZE (64ul << 20u) /* bytes */

/* Everything that it points to is copied. */
typedef struct pcslot_layout_desc {
    size_t size;
    pcslot_layout_kind kind;
    uint32_t flags;

    /* FIXED_SIZE: bytes from sp at a call to the caller's sp, the return address included. */
    size_t frame_size;
    /* FRAME_POINTER and FIXED_SIZE: where the return address is. 0 means -8, which is the only
     * choice on x86-64. With FRAME_POINTER, fp points at the word below it. */
    ptrdiff_t return_offset;
    /* FRAME_POINTER and FIXED_SIZE. Registers not listed must be left alone by the code. */
    const pcslot_saved_register *saved;
    size_t saved_count;
    const pcslot_edge *edges; /* in ascending order */
    size_t edge_count;

    /* CALLBACK */
    pcslot_step_fn step;
    void *step_data;

    /* EH_FRAME: CIEs and FDEs, which describe the code as if it started at eh_frame_base. The
     * addresses in them follow the code object when it moves. */
    const void *eh_frame;
    size_t eh_frame_size;
    uintptr_t eh_frame_base;

    /* Any kind: the offsets of frame words that move with the frame's code object, such as a
     * constant-pool pointer, a code slot or a handler address. Words that hold 0 are left alone,
     * and so are frames stopped in an edge. */
    const int32_t *code_words;
    size_t code_word_count;

    /* Any kind: where the frame spills values, for pcslot_frame_roots(). If the size is 0, that is
     * from sp up to the saved registers. */
    int32_t spill_offset;
    uint32_t spill_size;
} pcslot_layout_desc;

/* Checks and copies a description. The caller owns one reference to the result. One that
 * contradicts itself gives PCSLOT_ERR_INVALID, and a faulty .eh_frame PCSLOT_ERR_BAD_UNWIND_INFO.
 * Signal-safe. */
PCSLOT_API pcslot_status pcslot_layout_create(const pcslot_layout_desc *desc,
                                              pcslot_layout **layout);

/* Drops the reference that pcslot_layout_create() gave. Code objects hold their own. NULL is
 * allowed. Signal-safe. */
PCSLOT_API void pcslot_layout_release(pcslot_layout *layout);

PCSLOT_END_DECLS

#endif

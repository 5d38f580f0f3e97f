/* Compact unwind rules: what nearly every frame's DWARF row, or layout, comes down to. */
#ifndef PCS_SHAPE_H
#define PCS_SHAPE_H

#include "internal.h"

/* A shape is a rule without its frame size: the kind in the low byte, then a byte for each
 * callee-saved register with its place in words from the caller's sp, or 0. */
typedef uint64_t pcs_shape;

enum pcs_shape_kind {
    PCS_SHAPE_NONE,
    PCS_SHAPE_SP, /* the caller's sp is sp + size */
    PCS_SHAPE_FP, /* the caller's sp is fp + size */
    PCS_SHAPE_SIGNAL,
    PCS_SHAPE_OUTERMOST,
};

PCS_INLINE enum pcs_shape_kind pcs_shape_kind(pcs_shape shape)
{
    return (enum pcs_shape_kind)(uint8_t)shape;
}

PCS_INLINE intptr_t pcs_shape_saved(pcs_shape shape, int index)
{
    return (int8_t)(shape >> (8 + 8 * index));
}

struct pcs_rule {
    pcs_shape shape;
    uintptr_t size;
};

/* Notes where a register is saved, in bytes from the caller's sp. False if no shape can
 * say that. */
PCS_INLINE bool pcs_shape_save(pcs_shape *shape, int index, int32_t offset)
{
    int32_t words = offset / (int32_t)PCS_WORD;
    *shape |= (pcs_shape)(uint8_t)words << (8 + 8 * index);
    return words < 0 && words >= INT8_MIN && offset % (int32_t)PCS_WORD == 0;
}

#endif

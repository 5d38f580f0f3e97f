/* Makes shapes, and shares equal ones. Nothing here locks. */
#include "dwarf/shape.h"

#define CHAINS 1024u
#define SHAPE_BYTES (offsetof(struct pcs_shape, saved) + sizeof(int16_t[PCS_SAVED_COUNT]))

_Static_assert(offsetof(struct pcs_shape, saved) == 10, "shapes are compared as bytes");

struct pcs_shape pcs_shapes[2 * PCS_SHAPES];
static uint16_t next_in_chain[PCS_SHAPES];
static _Atomic uint16_t chains[CHAINS];
static _Atomic unsigned last_taken;

static _Atomic uint16_t *chain_for(const struct pcs_shape *shape)
{
    uint32_t hash = 0;
    for (size_t i = 0; i < SHAPE_BYTES; i++)
        hash = hash * 31 + ((const uint8_t *)shape)[i];
    return &chains[hash % CHAINS];
}

/* Two threads may each add the same shape, which wastes a number and does no other harm. */
const struct pcs_shape *pcs_shape_share(const struct pcs_shape *shape, unsigned limit)
{
    _Atomic uint16_t *chain = chain_for(shape);
    uint16_t first = PCS_ACQUIRE(chain);
    for (uint16_t number = first; number; number = next_in_chain[number])
        if (memcmp((const char *)&pcs_shapes[number], (const char *)shape, SHAPE_BYTES) == 0)
            return &pcs_shapes[number];
    unsigned last = PCS_RELAXED(&last_taken);
    do
        if (last + 1 >= limit)
            return NULL;
    while (!atomic_compare_exchange_weak(&last_taken, &last, last + 1));
    uint16_t number = (uint16_t)(last + 1);
    pcs_shapes[number] = *shape;
    do
        next_in_chain[number] = first;
    while (!atomic_compare_exchange_weak(chain, &first, number));
    return &pcs_shapes[number];
}

static bool to_place(int32_t offset, int16_t *place)
{
    *place = (int16_t)(offset / (int32_t)PCS_WORD);
    return *place * (int32_t)PCS_WORD == offset && offset < (int32_t)PCS_HOME_AREA + !offset;
}

bool pcs_shape_place(struct pcs_shape *shape, int32_t slot, const int32_t *saved, bool interrupted)
{
    for (int i = 0; i < PCS_SAVED_COUNT; i++) {
        if (!to_place(saved[i], &shape->saved[i]))
            return false;
        shape->saves |= (uint16_t)((saved[i] != 0) << i);
    }
    if (!to_place(slot, &shape->slot) || (!PCS_LINK_REGISTER && shape->slot != PCS_SLOT_OFFSET))
        return false;
    int64_t lowest = -(int64_t)shape->size;
    return interrupted || (slot && slot >= lowest && saved[0] >= lowest);
}

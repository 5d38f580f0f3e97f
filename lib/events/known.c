/* Open addressing with linear probing, never more than half full. */
#include "events/known.h"

#include "base/pool.h"

#define FIRST_CAPACITY 64

static size_t home(const struct pcs_known *known, pcslot_code code)
{
    return (size_t)((code ^ code >> 29) * 0x9e3779b97f4a7c15u >> 32) & (known->capacity - 1);
}

/* The object's place, or the free one where it would go. */
static struct pcs_known_code *probe(const struct pcs_known *known, pcslot_code code)
{
    size_t at = home(known, code);
    while (known->places[at].code && known->places[at].code != code)
        at = (at + 1) & (known->capacity - 1);
    return &known->places[at];
}

struct pcs_known_code *pcs_known_find(const struct pcs_known *known, pcslot_code code)
{
    struct pcs_known_code *place = known->count ? probe(known, code) : NULL;
    return place && place->code ? place : NULL;
}

static bool grow(struct pcs_known *known)
{
    struct pcs_known larger = {NULL, known->capacity ? 2 * known->capacity : FIRST_CAPACITY,
                               known->count};
    larger.places = pcs_alloc(larger.capacity * sizeof *larger.places);
    if (!larger.places)
        return false;
    for (size_t i = 0; i < known->capacity; i++)
        if (known->places[i].code)
            *probe(&larger, known->places[i].code) = known->places[i];
    pcs_free(known->places);
    *known = larger;
    return true;
}

struct pcs_known_code *pcs_known_add(struct pcs_known *known, pcslot_code code)
{
    if (2 * known->count >= known->capacity && !grow(known))
        return NULL;
    struct pcs_known_code *place = probe(known, code);
    *place = (struct pcs_known_code){.code = code};
    known->count++;
    return place;
}

void pcs_known_remove(struct pcs_known *known, struct pcs_known_code *entry)
{
    size_t mask = known->capacity - 1;
    size_t hole = (size_t)(entry - known->places);
    for (size_t at = (hole + 1) & mask; known->places[at].code; at = (at + 1) & mask) {
        if (((at - home(known, known->places[at].code)) & mask) >= ((at - hole) & mask)) {
            known->places[hole] = known->places[at];
            hole = at;
        }
    }
    known->places[hole].code = 0;
    known->count--;
}

void pcs_known_free(struct pcs_known *known)
{
    pcs_free(known->places);
    *known = (struct pcs_known){0};
}

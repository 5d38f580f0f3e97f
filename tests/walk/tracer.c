/* A tracer that does not link libpcslot. It claims slots that hold TRACER. */
#include <pcslot/resolve.h>

#ifndef TRACER
#define TRACER 1
#endif

static uintptr_t stash = 100 + TRACER;

#if TRACER == 2
uintptr_t ResolveReturnAddressLocation(uintptr_t word);
uintptr_t ResolveReturnAddressLocation(uintptr_t word)
{
    return *(uintptr_t *)word == TRACER ? (uintptr_t)&stash : word;
}
#else
static pcslot_answer resolve(const pcslot_query *query, uintptr_t **place, void *data)
{
    (void)data;
    *place = &stash;
    return *query->word == TRACER ? PCSLOT_MINE : PCSLOT_NOT_MINE;
}

/* The third is faulty. */
const pcslot_resolver pcslot_tracer_resolver = {
    .size = TRACER == 3 ? 4 : sizeof(pcslot_resolver), .name = "exported", .resolve = resolve};
#endif

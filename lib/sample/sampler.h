/* The inside of a stack sampler. */
#ifndef PCS_SAMPLER_H
#define PCS_SAMPLER_H

#include "base/seal.h"
#include "sample/ring.h"
#include "sample/targets.h"

#pragma GCC visibility push(hidden)

/* A handler builds its sample in one of these, whose pages take no memory until then. */
#define PCS_DESKS 256u

struct pcslot_sampler {
    _Atomic enum pcs_seal seal;
    /* What handlers use. */
    pcslot_sampler_options options; /* with the defaults filled in */
    char *desks;
    size_t desk_size;
    _Atomic uint64_t busy_desks[PCS_DESKS / 64];
    struct pcs_ring ring;
    unsigned seat;
    _Atomic uint32_t epoch; /* unique to a run at one interval */
    _Atomic bool silenced;
    _Atomic uint64_t samples;
    _Atomic uint64_t truncated;
    _Atomic uint64_t dropped;
    _Atomic uint64_t overflowed;
    _Atomic uint64_t skipped;
    _Atomic uint64_t handler_ns;
    /* So many interruptions came in so much of their threads' time. */
    _Atomic uint64_t timed_ticks;
    _Atomic uint64_t timed_ns;

    struct pcs_latch reading;
    struct pcs_latch latch; /* guards the rest */
    pcs_id home;            /* the process that the state is valid in */
    bool running;
    struct pcs_targets targets;
    struct pcs_helper helper;
};

/* The listener. */
void pcs_sampler_interrupt(const struct pcs_interruption *interruption, void *data);

#pragma GCC visibility pop

#endif

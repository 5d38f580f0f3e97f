/* Tells an object that a caller holds by pointer from one that has been destroyed.
 *
 * Such objects live in pools, which are never unmapped, so a stale pointer can still be read. It is
 * refused until a new object of the same type takes its place. */
#ifndef PCS_SEAL_H
#define PCS_SEAL_H

#include "internal.h"

/* An object's member `seal` holds one of these. */
enum pcs_seal {
    PCS_SEAL_BROKEN = 0,
    PCS_SEAL_BUCKETS = 0x5ea1c501,
    PCS_SEAL_LAYOUT,
    PCS_SEAL_RUNTIME,
    PCS_SEAL_SAMPLER,
    PCS_SEAL_SCRIPT,
    PCS_SEAL_WATERMARK,
};

/* False for NULL too. */
#define PCS_SEALED(object, TYPE) ((object) && PCS_RELAXED(&(object)->seal) == PCS_SEAL_##TYPE)

#endif

/* What the files of libpcslot-mcount share.
 *
 * Of libpcslot it uses the public API, and its own renamed copy of the code that saves vector
 * registers (see Makefile.inc).
 *
 * `stub` is always the address of an entry stub's own return address, which is the top word of its
 * frame. */
#ifndef PCS_MCOUNT_PRIVATE_H
#define PCS_MCOUNT_PRIVATE_H

#include "arch/arch.h"
#include "arch/shortcut.h"

#include <link.h>
#include <pcslot/mcount.h>

#pragma GCC visibility push(hidden)

#define PCS_UNSANITIZED __attribute__((no_sanitize("address", "thread", "undefined")))

/* ---- The platform's stubs.S, entries.c and shortcut.c ---- */

extern const char pcs_mcount_on[]; /* the stub for a patched entry */
extern const char pcs_mcount_generated[];

uintptr_t *pcs_stub_argument(uintptr_t *stub, uintptr_t *slot, unsigned index);
/* NULL if there is none. */
pcs_shortcut_fn *pcs_mcount_find_shortcut(void);

/* ---- dispatch.c ---- */

/* `tracer` changes only while `session` is 0 and no callback runs. Each attach has a new number. */
extern struct pcs_mcount_state {
    _Alignas(64) _Atomic uintptr_t session;
    pcs_shortcut_fn *shortcut;
    pcslot_mcount_tracer tracer;
} pcs_mcount;

pcs_shortcut_fn pcs_mcount_no_shortcut;

/* Called by the stubs. `slot` is NULL if only a walk can tell. `pairing` is 0 or
 * PCS_SHORTCUT_PAIRED, and in that case true means that the stub must leave through the lead-in. */
bool pcs_mcount_enter(uintptr_t *stub, uintptr_t *slot, uintptr_t pairing);
/* The callback of every hook. Its data is the session. */
void pcs_mcount_leave(pcslot_return *ret, void *session);

/* ---- seats.c ---- */

/* Where other threads can see whether a thread is inside a callback. */
struct pcs_seat {
    /* 0, or the caller_sp of the frame that is running a callback. */
    _Alignas(64) _Atomic uintptr_t inside;
    _Atomic uint64_t owner;
};

extern _Thread_local __attribute__((tls_model("initial-exec"))) struct pcs_mcount_thread {
    struct pcs_seat *seat;
    int *errno_place;
} pcs_mcount_thread;

/* Gives the calling thread a seat, unless memory has run out. A pcs_kept_fn. Signal-safe. */
void pcs_seat_take(void *unused, void *vectors);
bool pcs_seats_are_idle(void);
void pcs_seats_after_fork(void);

/* ---- frames.c: both are pcs_kept_fn, and signal-safe ---- */

/* Takes a struct pcs_slot_query, and stores the slot of the stub's caller, or NULL. */
struct pcs_slot_query {
    const uintptr_t *stub;
    uintptr_t *slot;
};
void pcs_mcount_find_slot(void *argument, void *vectors);

/* Clears the thread's `inside` if that frame is not among those outside the given caller_sp. */
void pcs_mcount_check_inside(void *caller_sp, void *vectors);

/* ---- barrier.c ---- */

/* Makes every other thread order its memory accesses and fetch its instructions afresh. False if
 * the system cannot. */
bool pcs_mcount_barrier(void);

/* ---- sites.c ---- */

/* The addresses of a module's patchable entries, sorted. The caller frees `at`. */
struct pcs_sites {
    uintptr_t *at;
    size_t count;
};
pcslot_status pcs_sites_read(const struct dl_phdr_info *module, struct pcs_sites *sites);
/* Whether the range is in one segment that has these PF_ flags. */
bool pcs_module_holds(const struct dl_phdr_info *module, uintptr_t address, size_t size,
                      unsigned flags);

/* ---- The platform's patch.c ---- */

#define PCS_SITE_SIZE 5

struct pcs_switch {
    _Atomic uintptr_t target; /* `on` or `off` */
    uintptr_t on;
    uintptr_t off;
    uintptr_t function;
    uintptr_t resume; /* the end of the entry */
};

/* The patched entries of one module. It lies in `mapping`, after the thunks. */
struct pcs_patch {
    _Atomic(struct pcs_patch *) next;
    void *mapping;
    size_t mapping_size;
    pcslot_code thunks;
    int32_t distance; /* the operand of every entry's jump */
    const char *stub; /* pcs_mcount_on */
    size_t count;
    struct pcs_switch switches[];
};

/* `memory` is /proc/self/mem. There may be a patch as well as an error. */
pcslot_status pcs_patch_create(int memory, struct pcs_sites *sites, struct pcs_patch **patch);
/* False once the module has been unloaded. */
bool pcs_patch_is_in_place(int memory, const struct pcs_patch *patch);
void pcs_patch_destroy(struct pcs_patch *patch);

/* ---- switches.c ---- */

/* Changed under the lock of modules.c. */
extern _Atomic(struct pcs_patch *) pcs_patches;
/* How many calls are reading that list without the lock. */
extern atomic_uint pcs_patch_readers;

#pragma GCC visibility pop

#endif

/* Attached threads, as they and collectors share them.
 *
 * One word says where a thread stands. The thread sets PCS_SAFE when its stack can be walked, and
 * clears it only by an exchange that fails while a collector has set PCS_WANTED. A safepoint, a
 * stop by signal and a native bracket are all the same two steps. */
#ifndef PCS_MUTATOR_H
#define PCS_MUTATOR_H

#include "walk/walk.h"

#pragma GCC visibility push(hidden)

#define PCS_SAFE 0x1u
#define PCS_WANTED 0x2u
#define PCS_DECLINED 0x4u /* a signal found it at a bad place, and it needs another */

/* Where a walk of a safe thread starts. With none of the first three, it has no frames. */
struct pcs_rest {
    struct pcs_here *here;
    void *context;
    struct pcs_bracket *bracket;
    const pcslot_transition *transitions;
    uintptr_t tracer_mark; /* see pcs_session.built_in_mark */
};

struct __attribute__((may_alias)) pcs_bracket {
    struct pcs_rest rest;
    pcslot_status status;
    uintptr_t pc;
    uintptr_t sp;
    uintptr_t saved[PCS_SAVED_COUNT]; /* collectors may change these */
    uintptr_t original[PCS_SAVED_COUNT];
    uintptr_t vectors[PCS_SAVED_VECTOR_ROOM];
};

struct pcs_mutator {
    _Atomic uint32_t state;
    _Atomic uint32_t handling; /* while in the signal's handler: the flags that it goes by */
    unsigned no_stop;
    bool attached;
    const struct pcs_rest *rest; /* valid while PCS_SAFE */
    void *data;
    pcslot_thread thread;
    struct pcs_os_task task;
    const struct pcs_thread *local;
    struct pcs_suspension *suspension; /* while a collector keeps it suspended */
    struct pcs_mutator *next;          /* the list changes only during its changer's turn */
    struct pcs_mutator **from;
};

extern PCS_THREAD_LOCAL struct pcs_mutator pcs_local_mutator;
#define pcs_this_mutator PCS_OWN(pcs_local_mutator)

PCS_INLINE const pcslot_transition *pcs_transitions_of(const struct pcs_mutator *mutator)
{
    return mutator->local->transitions ? *mutator->local->transitions : NULL;
}

struct pcs_stopping {
    struct pcs_mutator *mutators;
    size_t count;
    _Atomic uint32_t flags;   /* those of the stop in progress */
    _Atomic uint32_t awaited; /* how many threads it waits for; only a hint for waking it */
    _Atomic uint32_t resumes;
    _Atomic uint32_t turn; /* a lock: 0 free, 1 held, 2 held with waiters */
    _Atomic pcslot_thread whose_turn;
};

extern struct pcs_stopping pcs_stopping;

/* The calling thread's two steps. The second waits while the thread is wanted. */
void pcs_rest_begin(struct pcs_rest *rest, uintptr_t sp);
void pcs_rest_end(void);
PCS_INLINE bool pcs_is_resting(void)
{
    return PCS_RELAXED(&pcs_this_mutator.state) & PCS_SAFE;
}

/* Waits for the turn to stop threads or to change their list, resting meanwhile. */
pcslot_status pcs_turn_take(struct pcs_rest *rest, uintptr_t sp, uint64_t deadline);
void pcs_turn_give(void);

/* Makes sure that a forked child repairs the list. Locks. */
void pcs_mutators_init(void);
/* In a forked child: the stopped threads are not there. */
void pcs_world_forget(bool own_turn);

pcslot_status pcs_rest_start_walk(const struct pcs_mutator *mutator, struct pcs_walk *walk,
                                  uint32_t flags);

/* Moves the calling thread's marks past the frame that holds `sp`. The thread is about to rest
 * there. No scan would find a mark further in, and in a bracket it would move
 * during collections. */
void pcs_watermarks_pass(uintptr_t sp);

/* Called by the entry stubs. */
void pcs_safepoint_from(struct pcs_here *here);
pcslot_status pcs_native_enter_from(pcslot_bracket *bracket, struct pcs_here *here);
pcslot_status pcs_native_leave_from(pcslot_bracket *bracket, struct pcs_here *here);
pcslot_status pcs_native_call_back_from(void (*function)(void *data), void *data,
                                        struct pcs_here *here);
pcslot_status pcs_world_stop_from(const pcslot_stop_options *options, pcslot_world **world,
                                  pcslot_thread *culprit, struct pcs_here *here);

#pragma GCC visibility pop

#endif

/* From a stub to the tracer's entry callback, and from the hook to its exit callback.
 *
 * This runs while the program's vector registers are unsaved, so it is compiled to use general
 * registers only, and calls code that makes no such promise through pcs_keep_all. */
#include "private.h"

#include <unwind.h>

#define UNSANITIZED __attribute__((no_sanitize("address", "thread", "undefined")))

#define SMALLEST_PAGE 4096

struct pcs_mcount_state pcs_mcount;

struct call {
    pcslot_mcount_entry entry;
    struct pcs_stub_frame *frame;
    void *vectors;
    uintptr_t session;
};

/* An exception that leaves a callback ends it. A personality routine learns that at no cost to
 * other calls, and unlike a cleanup it ties the library to no unwinder. */
_Unwind_Reason_Code pcs_mcount_personality(int version, _Unwind_Action actions, uint64_t kind,
                                           void *exception, void *context);
__attribute__((used)) _Unwind_Reason_Code pcs_mcount_personality(int version,
                                                                 _Unwind_Action actions,
                                                                 uint64_t kind, void *exception,
                                                                 void *context)
{
    (void)version, (void)kind, (void)exception, (void)context;
    if (actions & _UA_CLEANUP_PHASE && pcs_mcount_thread.seat)
        PCS_RELEASE(&pcs_mcount_thread.seat->inside, 0);
    return _URC_CONTINUE_UNWIND;
}

/* Gives the session, which cannot end before end_callback(). */
PCS_INLINE uintptr_t begin_callback(struct pcs_seat *seat)
{
    __asm__ volatile(".cfi_personality 0x1b, pcs_mcount_personality");
    PCS_SET_RELAXED(&seat->inside, (uintptr_t)__builtin_dwarf_cfa());
    PCS_SIGNAL_FENCE(); /* pairs with the barrier in pcslot_mcount_detach */
    return PCS_ACQUIRE(&pcs_mcount.session);
}

PCS_INLINE void end_callback(struct pcs_seat *seat)
{
    PCS_RELEASE(&seat->inside, 0); /* pairs with pcs_seats_are_idle */
}

static PCS_NOINLINE struct pcs_seat *take_seat(void)
{
    pcs_keep_all(NULL, pcs_seat_take);
    return pcs_mcount_thread.seat;
}

/* The seat, if this call may be traced. A callback that a longjmp has left still marks the seat. A
 * call that is no deeper than the mark is either outside it, or on a signal's alternate stack. */
static PCS_NOINLINE struct pcs_seat *seat_slowly(void *caller_sp)
{
    struct pcs_seat *seat = pcs_mcount_thread.seat;
    if (!seat)
        return take_seat();
    if ((uintptr_t)caller_sp >= PCS_RELAXED(&seat->inside))
        pcs_keep_all(caller_sp, pcs_mcount_check_inside);
    return PCS_RELAXED(&seat->inside) ? NULL : seat;
}

static void report_unhooked(void *argument, void *vectors)
{
    (void)vectors;
    const pcslot_mcount_entry *entry = argument;
    const pcslot_mcount_tracer *tracer = &pcs_mcount.tracer;
    const uintptr_t *caller = pcslot_resolve(entry->slot);
    uint64_t now = tracer->flags & PCSLOT_HOOK_TIMED ? pcslot_cycles() : 0;
    pcslot_return ret = {.reason = PCSLOT_UNHOOKED,
                         .flags = tracer->flags,
                         .slot = entry->slot,
                         .function = entry->function,
                         .caller = caller ? *caller : 0,
                         .words = {entry->words[0], entry->words[1]},
                         .entry_cycles = now,
                         .exit_cycles = now};
    tracer->on_exit(&ret, tracer->data);
}

PCS_INLINE void offer(struct call *call, void *vectors)
{
    const pcslot_mcount_tracer *tracer = &pcs_mcount.tracer;
    int saved_errno = *pcs_mcount_thread.errno_place;
    call->vectors = vectors;
    if (tracer->on_entry(&call->entry, tracer->data)) {
        pcslot_hook hook;
        hook.size = sizeof hook;
        hook.on_return = pcs_mcount_leave;
        hook.data = (void *)call->session;
        hook.function = call->entry.function;
        hook.words[0] = call->entry.words[0];
        hook.words[1] = call->entry.words[1];
        hook.flags = tracer->flags;
        if (PCS_UNLIKELY(pcslot_hook_slot(call->entry.slot, &hook) != PCSLOT_OK))
            pcs_keep_all(&call->entry, report_unhooked);
    }
    *pcs_mcount_thread.errno_place = saved_errno;
}

static void offer_kept(void *call, void *vectors)
{
    offer(call, vectors);
}

static PCS_NOINLINE uintptr_t *find_slot(const struct pcs_stub_frame *frame)
{
    struct pcs_slot_query query;
    query.stub = frame;
    pcs_keep_all(&query, pcs_mcount_find_slot);
    return query.slot;
}

/* `slot` is NULL if only a walk can tell. `vectors` is not NULL if they have been saved already. */
PCS_INLINE void enter(struct pcs_stub_frame *frame, uintptr_t *slot, void *vectors)
{
    if (!PCS_RELAXED(&pcs_mcount.session))
        return;
    struct pcs_seat *seat = pcs_mcount_thread.seat;
    if (PCS_UNLIKELY(!seat || PCS_RELAXED(&seat->inside))) {
        seat = seat_slowly(__builtin_dwarf_cfa());
        if (!seat)
            return;
    }
    struct call call;
    call.session = begin_callback(seat);
    call.frame = frame;
    call.entry.size = sizeof call.entry;
    call.entry.function = (uintptr_t)frame->pc;
    call.entry.slot = PCS_LIKELY(slot) ? slot : find_slot(frame);
    call.entry.words[0] = 0;
    call.entry.words[1] = 0;
    if (PCS_LIKELY(call.session && call.entry.slot)) {
        if (pcs_mcount.tracer.flags & PCSLOT_HOOK_GENERAL_ONLY)
            offer(&call, NULL);
        else if (vectors)
            offer_kept(&call, vectors);
        else
            pcs_keep_all(&call, offer_kept);
    }
    end_callback(seat);
}

struct arrival {
    struct pcs_stub_frame *frame;
    uintptr_t *slot;
};

static void enter_kept(void *argument, void *vectors)
{
    const struct arrival *arrival = argument;
    enter(arrival->frame, arrival->slot, vectors);
}

UNSANITIZED PCS_INLINE void arrive(struct pcs_stub_frame *frame, uintptr_t *slot)
{
#if PCS_SANITIZED
    /* pcs_keep_all is ready only after the first attach. An atomic load could be a call here. */
    if (!*(volatile uintptr_t *)&pcs_mcount.session)
        return;
    struct arrival arrival;
    arrival.frame = frame;
    arrival.slot = slot;
    pcs_keep_all(&arrival, enter_kept);
#else
    (void)enter_kept;
    enter(frame, slot, NULL);
#endif
}

UNSANITIZED void pcs_mcount_enter(struct pcs_stub_frame *frame, uintptr_t *slot)
{
    arrive(frame, slot);
}

UNSANITIZED void pcs_mcount_enter_early(struct pcs_stub_frame *frame)
{
    /* In a nested function, gcc puts the call between push %r10 and pop %r10. */
    bool pushed = frame->pc[0] == 0x41 && frame->pc[1] == 0x5a;
    arrive(frame, (uintptr_t *)(frame + 1) + pushed);
}

/* When gcc realigns a frame by way of a register, the word above the saved frame pointer is only a
 * copy of the return address. That register, r10 or r13, still holds the caller's sp. This says
 * whether a value could be such an sp: at most one alignment and two words above the copy. */
UNSANITIZED PCS_INLINE bool may_be_realigned(const uintptr_t *copy, uintptr_t sp)
{
    uintptr_t aligned = (uintptr_t)(copy + 1);
    if (PCS_LIKELY(sp - aligned - 1 >= (aligned & -aligned) + 2 * PCS_WORD) || sp % PCS_WORD)
        return false;
    const uintptr_t *slot = (const uintptr_t *)sp - 1;
    bool readable = ((uintptr_t)slot ^ (uintptr_t)copy) < SMALLEST_PAGE;
    return !readable || *slot == *copy;
}

UNSANITIZED void pcs_mcount_enter_late(struct pcs_stub_frame *frame, uintptr_t r13)
{
    uintptr_t *slot = frame->fp + 1;
    bool unsure = may_be_realigned(slot, frame->r10) || may_be_realigned(slot, r13);
    arrive(frame, unsure ? NULL : slot);
}

/* A callback has unhooked a frame, or a new hook has found a dead one. The mark that is there may
 * also be one that a longjmp has left, so this sets its own. */
static PCS_NOINLINE void leave_nested(struct pcs_seat *seat, pcslot_return *ret, uintptr_t session)
{
    uintptr_t outer = PCS_RELAXED(&seat->inside);
    PCS_SET_RELAXED(&seat->inside, (uintptr_t)__builtin_dwarf_cfa());
    PCS_SIGNAL_FENCE();
    if (PCS_ACQUIRE(&pcs_mcount.session) == session)
        pcs_mcount.tracer.on_exit(ret, pcs_mcount.tracer.data);
    PCS_RELEASE(&seat->inside, outer);
}

void pcs_mcount_leave(pcslot_return *ret, void *session)
{
    struct pcs_seat *seat = pcs_mcount_thread.seat;
    if (PCS_UNLIKELY(!seat)) { /* a fiber has come from another thread */
        seat = take_seat();
        if (!seat)
            return;
    }
    /* No traced call returns inside a callback, so then a mark is one that a longjmp has left. */
    if (PCS_UNLIKELY(ret->reason != PCSLOT_RETURNED) && PCS_RELAXED(&seat->inside)) {
        leave_nested(seat, ret, (uintptr_t)session);
        return;
    }
    if (PCS_LIKELY(begin_callback(seat) == (uintptr_t)session))
        pcs_mcount.tracer.on_exit(ret, pcs_mcount.tracer.data);
    end_callback(seat);
}

uintptr_t *pcslot_mcount_argument(pcslot_mcount_entry *entry, unsigned index)
{
    if (!entry)
        return NULL;
    return index < PCS_ARGUMENT_REGISTERS ? &((struct call *)entry)->frame->arguments[index]
                                          : entry->slot + 1 + (index - PCS_ARGUMENT_REGISTERS);
}

void *pcslot_mcount_vector(pcslot_mcount_entry *entry, unsigned number)
{
    void *vectors = entry ? ((struct call *)entry)->vectors : NULL;
    return vectors ? pcs_saved_vector(vectors, number, true) : NULL;
}

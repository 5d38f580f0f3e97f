/* Interrupts threads by suspending them. The collector decides whether a thread rests, and takes
 * both of its steps for it. Walks change a copy of its context, which is written back at the end.
 */
#include "base/pool.h"
#include "gc/interrupt.h"
#include "os/windows/nt.h"

struct pcs_suspension {
    CONTEXT context;
    CONTEXT original;
    struct pcs_rest rest;
    HANDLE thread;
};

pcslot_status pcs_stop_signal_set(int signal)
{
    (void)signal;
    return PCSLOT_ERR_UNSUPPORTED;
}

/* Every way into the system's unwinder. The rest of ntdll is where threads wait. */
static const char *const unwinders[] = {
    "KiUserExceptionDispatcher", "RtlRaiseException",      "RtlUnwindEx",
    "RtlRestoreContext",         "RtlLookupFunctionEntry", "RtlVirtualUnwind",
    "RtlAddFunctionTable",       "RtlDeleteFunctionTable",
};

_Static_assert(PCS_COUNT(unwinders) <= PCS_COUNT(pcs_hazards.unwinders), "a span for each");

static struct pcs_span extent_of(const char *name)
{
    uintptr_t start = (uintptr_t)pcs_ntdll(name);
    struct pcs_module ntdll;
    const RUNTIME_FUNCTION *function =
        pcs_os_module_find(start, &ntdll) ? pcs_pe_function(&ntdll, start) : NULL;
    uintptr_t end = function ? ntdll.start + function->EndAddress : start;
    return (struct pcs_span){(const uint8_t *)start, (const uint8_t *)end};
}

pcslot_status pcs_interrupts_init(void)
{
    static _Atomic bool done;
    if (done)
        return PCSLOT_OK;
    /* The first step may have gone by the rule for leaves, which some assembly code breaks. */
    struct pcs_hazards hazards = {.doubtful_steps = 2};
    /* Another collector must not stop this thread while it holds a lock that others wait
     * for here. */
    pcs_no_stop_begin();
    for (size_t i = 0; i < PCS_COUNT(unwinders); i++)
        hazards.unwinders[i] = extent_of(unwinders[i]);
    pcs_os_lock();
    if (!done)
        pcs_hazards = hazards;
    done = true;
    pcs_os_unlock();
    pcs_no_stop_end();
    return PCSLOT_OK;
}

static struct pcs_suspension *suspend(const struct pcs_mutator *mutator)
{
    const DWORD rights = THREAD_SUSPEND_RESUME | THREAD_GET_CONTEXT | THREAD_SET_CONTEXT;
    struct pcs_suspension *s = pcs_alloc(sizeof *s);
    HANDLE thread = s ? OpenThread(rights, FALSE, (DWORD)mutator->thread) : NULL;
    if (thread && SuspendThread(thread) != (DWORD)-1) {
        s->thread = thread;
        return s;
    }
    if (thread)
        CloseHandle(thread);
    pcs_free(s);
    return NULL;
}

static void resume(struct pcs_suspension *s)
{
    ResumeThread(s->thread);
    CloseHandle(s->thread);
    pcs_free(s);
}

/* SuspendThread only asks, and this waits until the thread has stopped. While the kernel is
 * delivering an exception it has a context of its own, and would not keep a change to this one. */
static bool read_context(struct pcs_suspension *s)
{
    const DWORD delivering = CONTEXT_EXCEPTION_REPORTING | CONTEXT_EXCEPTION_ACTIVE;
    // NOLINTNEXTLINE(misc-redundant-expression): each part repeats the processor's bit
    s->context.ContextFlags = CONTEXT_FULL | CONTEXT_EXCEPTION_REQUEST;
    if (!GetThreadContext(s->thread, &s->context) ||
        (s->context.ContextFlags & delivering) == delivering)
        return false;
    s->original = s->context;
    return true;
}

/* Writing the vector registers could disturb their upper halves, so only what changed is written.
 */
static void write_context(struct pcs_suspension *s)
{
    const size_t general = offsetof(CONTEXT, FltSave);
    const XMM_SAVE_AREA32 *vectors = &s->context.FltSave;
    DWORD changed = 0;
    if (memcmp(&s->context, &s->original, general) != 0)
        changed |= CONTEXT_CONTROL | CONTEXT_INTEGER; // NOLINT(misc-redundant-expression)
    if (memcmp(vectors, &s->original.FltSave, sizeof *vectors) != 0)
        changed |= CONTEXT_FLOATING_POINT;
    s->context.ContextFlags = changed;
    if (changed)
        SetThreadContext(s->thread, &s->context);
}

void pcs_interrupt(struct pcs_mutator *mutator)
{
    DWORD error = GetLastError();
    struct pcs_suspension *s = suspend(mutator);
    bool readable = s && read_context(s);
    if (mutator->state & PCS_SAFE) {
        /* It came to rest by itself, and has counted that. */
    } else if (readable && pcs_is_good_place(mutator, &s->context, pcs_stopping.flags)) {
        s->rest = (struct pcs_rest){.context = &s->context};
        s->rest.transitions = pcs_transitions_of(mutator);
        mutator->rest = &s->rest;
        mutator->suspension = s;
        mutator->state |= PCS_SAFE;
        pcs_stopping.awaited--;
    } else {
        mutator->state |= PCS_DECLINED;
        pcs_stopping.awaited--;
    }
    if (s && !mutator->suspension)
        resume(s);
    SetLastError(error);
}

void pcs_let_go(struct pcs_mutator *mutator)
{
    struct pcs_suspension *s = mutator->suspension;
    mutator->suspension = NULL;
    mutator->state &= s ? 0 : PCS_SAFE;
    if (s) {
        DWORD error = GetLastError();
        write_context(s);
        resume(s);
        SetLastError(error);
    }
}

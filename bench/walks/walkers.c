#define UNW_LOCAL_ONLY
#include "walkers.h"

#include <dlfcn.h>
#include <libunwind.h>

static size_t with_backtrace(void **out, size_t max)
{
    return (size_t)pcslot_backtrace(out, (int)max);
}

static size_t with_backtrace_slots(void **out, size_t max)
{
    size_t count = 0;
    pcslot_backtrace_slots((uintptr_t **)out, max, &count);
    return count;
}

static size_t with_iterator(void **out, size_t max)
{
    pcslot_iter iter;
    const pcslot_frame *frame;
    size_t count = 0;
    pcslot_iter_init(&iter, NULL);
    while (count < max && pcslot_iter_next(&iter, &frame) == PCSLOT_OK)
        out[count++] = frame->resolved_slot;
    return count;
}

static size_t with_unw_backtrace(void **out, size_t max)
{
    return (size_t)unw_backtrace(out, (int)max);
}

static size_t with_unw_step(void **out, size_t max)
{
    unw_context_t context;
    unw_cursor_t cursor;
    unw_save_loc_t place;
    size_t count = 1;
    unw_getcontext(&context);
    unw_init_local(&cursor, &context);
    while (count < max && unw_step(&cursor) > 0) {
        unw_get_save_loc(&cursor, UNW_REG_IP, &place);
        out[count++] = (void *)place.u.addr;
    }
    return count;
}

static int (*glibc_backtrace)(void **, int);

/* libunwind has a function of the same name. */
static __attribute__((constructor(101))) void find_glibc_backtrace(void)
{
    glibc_backtrace = (int (*)(void **, int))dlsym(dlopen("libc.so.6", RTLD_NOW), "backtrace");
    CHECK(glibc_backtrace);
}

static size_t with_glibc(void **out, size_t max)
{
    return (size_t)glibc_backtrace(out, (int)max);
}

/* It checks nothing, so the chain must be as long as `max`. */
static size_t with_frame_pointers(void **out, size_t max)
{
    void **fp = __builtin_frame_address(0);
    for (size_t i = 1; i < max; i++, fp = fp[0])
        out[i] = fp[1];
    return max;
}

const struct walker by_backtrace = {with_backtrace, false};
const struct walker by_backtrace_slots = {with_backtrace_slots, true};
const struct walker by_iterator = {with_iterator, true};
const struct walker by_unw_backtrace = {with_unw_backtrace, false};
const struct walker by_unw_step = {with_unw_step, true};
const struct walker by_glibc = {with_glibc, false};
const struct walker by_frame_pointers = {with_frame_pointers, false};

NOINLINE size_t callers(const struct walker *walker, void **pcs, size_t max)
{
    enum {
        OWN = 3 /* the walker's frame, this one and the caller's */
    };
    KEEP_FRAME_POINTER();
    size_t count = walker->walk(pcs, max);
    CHECK(count > OWN);
    for (size_t i = OWN; i < count; i++)
        pcs[i - OWN] = walker->gives_slots ? *(void **)pcs[i] : pcs[i];
    return count - OWN;
}

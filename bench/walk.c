/* Warm walks, beside libunwind and glibc on the same stack. */
#define UNW_LOCAL_ONLY
#include "bench.h"

#include <dlfcn.h>
#include <libunwind.h>

#define DEPTH 64
#define MAX_FRAMES 128

static void *pcs[MAX_FRAMES];
static uintptr_t *slots[MAX_FRAMES];
static size_t count;
static int (*glibc_backtrace)(void **, int);

static void by_unw_step(void)
{
    unw_context_t context;
    unw_cursor_t cursor;
    unw_save_loc_t place;
    unw_getcontext(&context);
    unw_init_local(&cursor, &context);
    for (count = 1; unw_step(&cursor) > 0; count++) {
        unw_get_save_loc(&cursor, UNW_REG_IP, &place);
        slots[count] = (uintptr_t *)place.u.addr;
    }
}

static void by_iterator(void)
{
    pcslot_iter iter;
    const pcslot_frame *frame;
    size_t n = 0;
    pcslot_iter_init(&iter, NULL);
    while (pcslot_iter_next(&iter, &frame) == PCSLOT_OK)
        slots[n++] = frame->resolved_slot;
    count = n;
}

static void by_batch(void)
{
    pcslot_backtrace_slots(slots, MAX_FRAMES, &count);
    NO_TAIL_CALL();
}

static void by_glibc(void)
{
    count = (size_t)glibc_backtrace(pcs, MAX_FRAMES);
}

static void by_unw_backtrace(void)
{
    count = (size_t)unw_backtrace(pcs, MAX_FRAMES);
}

static void by_backtrace(void)
{
    count = (size_t)pcslot_backtrace(pcs, MAX_FRAMES);
}

/* Each way must give the same frames as the first, past the five that measure it. */
static NOINLINE double per_frame(const char *name, void (*walk)(void), bool gives_slots)
{
    static uintptr_t expected[MAX_FRAMES];
    static size_t expected_count;
    double time = measure(walk);
    for (size_t i = 5; i < count; i++) {
        uintptr_t pc = gives_slots ? *slots[i] : (uintptr_t)pcs[i];
        CHECK(!expected_count || pc == expected[i]);
        expected[i] = pc;
    }
    CHECK(count > DEPTH && (!expected_count || count == expected_count));
    expected_count = count;
    row(name, time / (double)count);
    return time;
}

static void compare(void)
{
    table("A warm walk at depth 64, without frame pointers", "ns a frame");
    double step = per_frame("unw_step with unw_get_save_loc", by_unw_step, true);
    per_frame("glibc backtrace", by_glibc, false);
    double theirs = per_frame("unw_backtrace", by_unw_backtrace, false);
    double iterator = per_frame("pcslot_iter_next, with slots", by_iterator, true);
    per_frame("pcslot_backtrace_slots", by_batch, true);
    double ours = per_frame("pcslot_backtrace", by_backtrace, false);
    ratio("iterator against unw_step", step, iterator, 50);
    ratio("pcslot_backtrace against unw_backtrace", theirs, ours, 1);
}

int main(int argc, char **argv)
{
    bench_start(argc, argv);
    /* libunwind has a function of the same name. */
    glibc_backtrace = (int (*)(void **, int))dlsym(dlopen("libc.so.6", RTLD_NOW), "backtrace");
    CHECK(glibc_backtrace);
    at_depth(DEPTH, compare);
    return 0;
}

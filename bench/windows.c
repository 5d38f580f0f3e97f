/* Warm walks and return hooks on Windows, against the system's own unwinder. */
#include "bench.h"

#include <windows.h>

#define DEPTH 32
#define MAX_FRAMES 256

static uintptr_t *slots[MAX_FRAMES];
static size_t frames;

/* The history table is the system's cache of look-ups, and stays warm too. */
static NOINLINE void by_system(void)
{
    static UNWIND_HISTORY_TABLE history;
    KNONVOLATILE_CONTEXT_POINTERS places;
    CONTEXT context;
    RtlCaptureContext(&context);
    for (frames = 0; context.Rip; frames++) {
        DWORD64 base;
        DWORD64 frame;
        void *data;
        slots[frames] = (uintptr_t *)context.Rsp - 1;
        RUNTIME_FUNCTION *function = RtlLookupFunctionEntry(context.Rip, &base, &history);
        CHECK(function);
        RtlVirtualUnwind(0, base, context.Rip, function, &context, &data, &frame, &places);
    }
}

static NOINLINE void by_backtrace(void)
{
    CHECK_STATUS(pcslot_backtrace_slots(slots, MAX_FRAMES, &frames), PCSLOT_END);
}

static NOINLINE void by_iterator(void)
{
    pcslot_iter iter;
    const pcslot_frame *frame;
    size_t count = 0;
    pcslot_iter_init(&iter, NULL);
    while (pcslot_iter_next(&iter, &frame) == PCSLOT_OK)
        slots[count++] = frame->resolved_slot;
    frames = count;
}

static long returns;

static void count_return(pcslot_return *ret, void *data)
{
    (void)ret;
    (void)data;
    returns++;
}

static NOINLINE void hooked_call(void)
{
    CHECK_OK(pcslot_hook_return((uintptr_t *)__builtin_dwarf_cfa() - 1, count_return, NULL));
}

static void (*const works[])(void) = {by_system, by_backtrace, by_iterator, hooked_call};
static double times[COUNT(works)];

/* The thread's CPU clock ticks too slowly here. */
static double batch(size_t contender, long count)
{
    static uintptr_t *wanted_slots[MAX_FRAMES];
    static size_t wanted_frames;
    long earlier = returns;
    double start = now_ns();
    for (long i = 0; i < count; i++)
        works[contender]();
    double time = now_ns() - start;
    if (works[contender] == by_system)
        memcpy(wanted_slots, slots, (wanted_frames = frames) * sizeof *slots);
    else if (works[contender] == hooked_call)
        CHECK(returns == earlier + count);
    else
        CHECK(frames == wanted_frames && slots[frames - 1] == wanted_slots[frames - 1]);
    return time;
}

static void compare(void)
{
    measure_batches(batch, COUNT(works), times);
}

int main(int argc, char **argv)
{
    bench_start(argc, argv);
    at_depth(2 * DEPTH, compare);
    double count = (double)frames;
    table("Windows, under Wine: a warm walk with slots", "ns a frame");
    ratio("pcslot_backtrace_slots against RtlVirtualUnwind", times[0] / count, times[1] / count, 5);
    ratio("pcslot_iter_next against RtlVirtualUnwind", times[0] / count, times[2] / count, 5);
    table("Windows, under Wine: a return hook", "ns a call");
    row("pcslot_hook_return, with an empty callback", times[3]);
    return 0;
}

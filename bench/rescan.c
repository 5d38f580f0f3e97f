/* A scan with a watermark, beside a full one. */
#include "bench.h"

#define DEPTH 10000
#define CHANGED 10

static pcslot_watermark *watermark;
static size_t visited;

static void visit(const pcslot_frame *frame, void *unused)
{
    (void)frame, (void)unused;
    visited++;
}

static void scan(void)
{
    pcslot_iter iter;
    visited = 0;
    CHECK_OK(pcslot_iter_init(&iter, NULL));
    CHECK_OK(pcslot_watermark_scan(watermark, &iter, visit, NULL, NULL));
}

static void full_scan(void)
{
    pcslot_watermark_clear(watermark);
    scan();
    CHECK(visited > DEPTH);
}

static double scanning, clock_cost;

static void timed_scan(void)
{
    double before = now_ns();
    double start = now_ns();
    scan();
    scanning += now_ns() - start;
    clock_cost += start - before;
}

/* Calls ten deep, scans, and returns, which moves the mark back out a frame at a time. */
static void change_and_rescan(void)
{
    at_depth(CHANGED, timed_scan);
    CHECK(visited >= CHANGED && visited < CHANGED + 8);
}

enum {
    FULL,
    RESCAN,
    WITH_CALLS,
    WAYS
};

static double batch(size_t way, long count)
{
    scan();
    scanning = clock_cost = 0;
    double start = cpu_ns();
    for (long i = 0; i < count; i++)
        (way == FULL ? full_scan : change_and_rescan)();
    return way == RESCAN ? scanning - clock_cost : cpu_ns() - start;
}

static void compare(void)
{
    double times[WAYS];
    measure_batches(batch, WAYS, times);
    table("Scanning 10,000 frames of which 10 have changed", "ns");
    ratio("A watermark's rescan, against a full scan", times[FULL], times[RESCAN], 100);
    row("The calls, the rescan, and the returns that move the mark", times[WITH_CALLS]);
}

int main(int argc, char **argv)
{
    bench_start(argc, argv);
    CHECK_OK(pcslot_watermark_create(NULL, &watermark));
    at_depth(DEPTH, compare);
    return 0;
}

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
    CHECK_OK(pcslot_watermark_scan(watermark, &iter, visit, NULL));
}

static void full_scan(void)
{
    pcslot_watermark_clear(watermark);
    scan();
    CHECK(visited > DEPTH);
}

static double scanning, clock_cost;
static long scans;

static void timed_scan(void)
{
    double before = now_ns();
    double start = now_ns();
    scan();
    scanning += now_ns() - start;
    clock_cost += start - before;
    scans++;
}

/* Calls ten deep, scans, and returns, which moves the mark back out a frame at a time. */
static void change_and_rescan(void)
{
    at_depth(CHANGED, timed_scan);
    CHECK(scans == 1 || (visited >= CHANGED && visited < CHANGED + 8));
}

static void compare(void)
{
    table("Scanning 10,000 frames of which 10 have changed", "ns");
    double full = measure(full_scan);
    double round = measure(change_and_rescan);
    scanning = clock_cost = 0;
    scans = 0;
    measure(change_and_rescan);
    double rescan = (scanning - clock_cost) / (double)scans;
    ratio("A watermark's rescan (mean), against a full scan", full, rescan, 100);
    row("The calls, the rescan, and the returns that move the mark", round);
}

int main(int argc, char **argv)
{
    bench_start(argc, argv);
    CHECK_OK(pcslot_watermark_create(NULL, &watermark));
    at_depth(DEPTH, compare);
    return 0;
}

/* For a tracer to run. Prints the nanoseconds of a call, and how many calls there were.
 * The argument "recorded" is for a tracer that keeps them all. */
#include "hook_work.h"

#include <string.h>

/* Enough calls to fill the largest buffer of either tracer twice, so that new buffers count. */
#define LONG_BATCH 90
#define LONG_BATCHES 6

DEFINE_FIB(fib, , )

static long runs;

static UNTRACED void run(void)
{
    runs++;
    run_fib();
}

static UNTRACED double measure_long(void)
{
    double times[LONG_BATCHES];
    for (size_t i = 0; i < LONG_BATCHES; i++) {
        double start = cpu_ns();
        for (int j = 0; j < LONG_BATCH; j++)
            run();
        times[i] = (cpu_ns() - start) / LONG_BATCH;
    }
    return nearly_least(times, LONG_BATCHES);
}

UNTRACED int main(int argc, char **argv)
{
    bench_start(argc, argv);
    bool recorded = argc > 1 && strcmp(argv[1], "recorded") == 0;
    double time = recorded && !quick ? measure_long() : measure(run);
    printf("%f %ld\n", time / FIB_CALLS, runs * FIB_CALLS);
    return 0;
}

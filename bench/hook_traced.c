/* For a tracer to run. Prints the nanoseconds of a call, and how many calls there were. */
#include "hook_work.h"

#define UNTRACED __attribute__((no_instrument_function))

DEFINE_FIB(fib, , )

static long runs;

static UNTRACED void run(void)
{
    runs++;
    run_fib();
}

UNTRACED int main(int argc, char **argv)
{
    bench_start(argc, argv);
    double time = measure(run);
    printf("%f %ld\n", time / FIB_CALLS, runs * FIB_CALLS);
    return 0;
}

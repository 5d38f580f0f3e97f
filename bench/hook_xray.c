/* The same function under clang's XRay, with an empty handler. Prints the nanoseconds of a call. */
#include "hook_work.h"

/* XRay's header is for C++ only. */
int __xray_set_handler(void (*handler)(int32_t function, int event));
int __xray_patch(void);

DEFINE_FIB(fib, __attribute__((xray_always_instrument)), )

static long events;

static void count(int32_t function, int event)
{
    (void)function, (void)event;
    events++;
}

static void ignore(int32_t function, int event)
{
    (void)function, (void)event;
}

int main(int argc, char **argv)
{
    bench_start(argc, argv);
    CHECK(__xray_set_handler(count) && __xray_patch() == 1);
    run_fib();
    CHECK(events == 2L * FIB_CALLS && __xray_set_handler(ignore));
    printf("xray %f\n", measure(run_fib) / FIB_CALLS);
    return 0;
}

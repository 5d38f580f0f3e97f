#include "bench.h"

#include <string.h>
#include <time.h>

#define BATCHES 25
#define BATCH_NS 4e6

bool quick;

void bench_start(int argc, char **argv)
{
    quick = argc > 1 && strcmp(argv[argc - 1], "--quick") == 0;
    setvbuf(stdout, NULL, _IOLBF, 0);
}

double now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static NOINLINE double time_batch(void (*work)(void), long count)
{
    double start = now_ns();
    for (long i = 0; i < count; i++)
        work();
    return now_ns() - start;
}

double measure(void (*work)(void))
{
    long count = 1;
    time_batch(work, 2);
    while (!quick && time_batch(work, count) < BATCH_NS)
        count *= 2;
    double best = time_batch(work, count);
    for (int batch = 1; !quick && batch < BATCHES; batch++) {
        double time = time_batch(work, count);
        best = time < best ? time : best;
    }
    return best / (double)count;
}

void table(const char *title, const char *unit)
{
    printf("\n%-66s %14s\n", title, unit);
}

void row(const char *name, double value)
{
    printf("  %-64s %14.2f\n", name, value);
}

void ratio(const char *name, double peer, double ours, double target)
{
    printf("  %-64s %13.2fx", name, peer / ours);
    if (!quick)
        printf("  (target %g: %s)", target, peer / ours >= target ? "met" : "MISSED");
    putchar('\n');
}

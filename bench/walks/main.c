/* Walks, beside libunwind and glibc on the same stacks. The argument names one row. */
#include "rows.h"

#include <string.h>

#define WARM "Warm walks at depth 64 without frame pointers, against unw_backtrace", "ns a frame"

static const struct {
    const char *name;
    void (*run)(void);
    const char *title;
    const char *unit;
} rows[] = {
    {"same", row_same, WARM},
    {"random", row_random, WARM},
    {"iterator", row_iterator, WARM},
    {"hooked", row_hooked, WARM},
    {"uftrace", row_uftrace, WARM}, /* see walk.sh */
    {"dlopen", row_dlopen, WARM},
    {"deep", row_deep, WARM},
    {"sites", row_sites, WARM},
    {"threads", row_threads, WARM},
    {"others", row_others, WARM},
    {"cold", row_cold, "A cold walk at depth 64, against unw_backtrace", "µs"},
    {"memory", row_memory, "Resident memory, against unw_backtrace", "KiB"},
};

int main(int argc, char **argv)
{
    const char *name = argc > 1 ? argv[1] : "";
    if (strcmp(name, FIRST_OURS) == 0 || strcmp(name, FIRST_THEIRS) == 0) {
        first_walk(strcmp(name, FIRST_OURS) == 0 ? &by_backtrace : &by_unw_backtrace);
        return 0;
    }
    bench_start(argc, argv);
    for (size_t i = 0; i < COUNT(rows); i++) {
        if (strcmp(name, rows[i].name) == 0) {
            table(rows[i].title, rows[i].unit);
            rows[i].run();
            return 0;
        }
    }
    fputs("usage: walk ROW [--quick]\nrows:", stderr);
    for (size_t i = 0; i < COUNT(rows); i++)
        fprintf(stderr, " %s", rows[i].name);
    fputc('\n', stderr);
    return 2;
}

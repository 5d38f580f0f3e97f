/* Seats are reused, and a call that cannot be hooked is still reported. */
#include "counter.h"

#include <pthread.h>
#include <sys/resource.h>

static long mapped_pages(void)
{
    char text[64];
    FILE *file = fopen("/proc/self/statm", "r");
    CHECK(file && fgets(text, sizeof text, file) && fclose(file) == 0);
    return strtol(text, NULL, 10);
}

static void *call(void *unused)
{
    CHECK(fib(1) == 1);
    return unused;
}

static void run_threads(int count)
{
    for (int i = 0; i < count; i++) {
        pthread_t thread;
        CHECK(pthread_create(&thread, NULL, call, NULL) == 0 && pthread_join(thread, NULL) == 0);
    }
    CHECK(counted(count, count));
}

static int decline(pcslot_mcount_entry *entry)
{
    (void)entry;
    return 0;
}

int main(void)
{
    trace_everything(0);
    counter.at_entry = decline;
    CHECK(fib(10) == 55 && counted(FIB_10_CALLS, 0));

    struct rlimit limit;
    CHECK(getrlimit(RLIMIT_AS, &limit) == 0);
    CHECK(setrlimit(RLIMIT_AS, &(struct rlimit){0, limit.rlim_max}) == 0);
    CHECK(fib(10) == 55);
    CHECK(setrlimit(RLIMIT_AS, &limit) == 0);
    CHECK(counter.exits[PCSLOT_UNHOOKED] == FIB_10_CALLS && counted(FIB_10_CALLS, 0));

    run_threads(10);
    long before = mapped_pages();
    run_threads(400);
    CHECK(mapped_pages() == before);
    puts("ok");
}

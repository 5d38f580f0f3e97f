#include "census.h"

#include "check.h"

#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define MOST_DESCRIPTORS 32
#define MOST_TIMERS 64 /* the kernel numbers them from 0 */
#define PATIENCE_MS 10000

atomic_long heap_blocks, pool_blocks;

static long count_threads(void)
{
    struct stat about;
    CHECK(stat("/proc/self/task", &about) == 0);
    return (long)about.st_nlink - 2;
}

static long count_files(void)
{
    DIR *directory = opendir(".");
    long count = 0;
    CHECK(directory);
    while (readdir(directory))
        count++;
    closedir(directory);
    return count;
}

static void count_mappings(struct census *census)
{
    FILE *maps = fopen("/proc/self/maps", "r");
    CHECK(maps);
    for (char line[4400]; fgets(line, sizeof line, maps);) {
        char *rest;
        unsigned long start = strtoul(line, &rest, 16);
        unsigned long end = strtoul(rest + 1, NULL, 16);
        if (strchr(line, '/') || strstr(line, "perf_event"))
            census->of[FILE_MAPPINGS]++;
        else if (!strchr(line, '['))
            census->of[MAPPED_PAGES] += (long)((end - start) / 4096);
    }
    fclose(maps);
}

struct census take_census(void)
{
    struct census census = {{[THREADS] = count_threads(), [FILES] = count_files()}};
    struct itimerspec timer;
    sigset_t blocked;
    for (int i = 0; i < MOST_DESCRIPTORS; i++)
        census.of[DESCRIPTORS] += fcntl(i, F_GETFD) >= 0;
    for (int i = 0; i < MOST_TIMERS; i++)
        census.of[TIMERS] += syscall(SYS_timer_gettime, i, &timer) == 0;
    CHECK(pthread_sigmask(SIG_BLOCK, NULL, &blocked) == 0);
    for (int i = 1; i < NSIG; i++)
        census.of[BLOCKED_SIGNALS] += sigismember(&blocked, i) == 1;
    count_mappings(&census);
    census.of[HEAP_BLOCKS] = heap_blocks;
    census.of[POOL_BLOCKS] = pool_blocks;
    return census;
}

void check_holds_no_more(const struct census *before, enum holding end)
{
    static const char *const names[HOLDINGS] = {
        "descriptors",     "threads",      "timers",      "files",      "mappings of files",
        "blocked signals", "mapped pages", "heap blocks", "pool blocks"};
    /* The kernel lists a thread for a moment after it has been joined. */
    for (int ms = 0; count_threads() > before->of[THREADS] && ms < PATIENCE_MS; ms++)
        usleep(1000);
    struct census now = take_census();
    for (unsigned i = 0; i < end; i++) {
        if (now.of[i] > before->of[i]) {
            fprintf(stderr, "leak: %ld %s, not %ld\n", now.of[i], names[i], before->of[i]);
            _Exit(1);
        }
    }
}

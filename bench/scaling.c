/* Two threads beside two processes.
 *
 * What threads lose to each other shows only while both run, so CPU time will not do. A round is
 * timed from the first worker's start to the last one's end, and is short, so that on a busy
 * machine some rounds still have both cores. A turn compares the best rounds of the two, and
 * the result is the median turn. */
#include "bench.h"

#include <pthread.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define TURNS 21
#define ROUNDS 12
#define ROUND_NS 5e5

/* Shared between the two workers, be they threads or processes. */
static struct race {
    atomic_size_t arrivals;
    double start[2][ROUNDS], end[2][ROUNDS];
} * race;

static void (*task)(void);
static long calls;
static size_t rounds;

static void *worker(void *number)
{
    task();
    for (size_t round = 0; round < rounds; round++) {
        race->arrivals++;
        while (race->arrivals < 2 * (round + 1))
            continue;
        double start = now_ns();
        for (long i = 0; i < calls; i++)
            task();
        race->end[(intptr_t)number][round] = now_ns();
        race->start[(intptr_t)number][round] = start;
    }
    return NULL;
}

/* Of the rounds in which both workers ran for most of the time. 0 if there is none. */
static double best_round(void)
{
    double best = 0;
    for (size_t i = 0; i < rounds; i++) {
        bool first = race->start[1][i] < race->start[0][i];
        bool last = race->end[1][i] > race->end[0][i];
        double time = race->end[last][i] - race->start[first][i];
        double together = race->end[!last][i] - race->start[!first][i];
        if ((quick || together > time / 2) && (best == 0 || time < best))
            best = time;
    }
    return best;
}

static double as_threads(void)
{
    pthread_t thread;
    race->arrivals = 0;
    CHECK(pthread_create(&thread, NULL, worker, (void *)1) == 0);
    worker(NULL);
    CHECK(pthread_join(thread, NULL) == 0);
    return best_round();
}

static double as_processes(void)
{
    int status;
    race->arrivals = 0;
    pid_t child = fork();
    CHECK(child >= 0);
    if (child == 0) {
        worker((void *)1);
        _exit(0);
    }
    worker(NULL);
    CHECK(waitpid(child, &status, 0) == child && status == 0);
    return best_round();
}

void two_workers(const char *name, void (*work)(void), double units)
{
    double ratios[TURNS], processes[TURNS];
    size_t turns = 0;
    race = mmap(NULL, sizeof *race, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    CHECK(race != MAP_FAILED);
    task = work;
    rounds = quick ? 1 : ROUNDS;
    calls = quick ? 1 : 1 + (long)(ROUND_NS / measure(work));
    for (size_t turn = 0; turn < (quick ? 1 : TURNS); turn++) {
        double apart = as_processes();
        double together = as_threads();
        if (apart > 0 && together > 0) {
            processes[turns] = apart / (double)calls / units;
            ratios[turns++] = together / apart;
        }
    }
    CHECK(munmap(race, sizeof *race) == 0);
    if (!quick && turns < TURNS / 4) {
        printf("%s: left out, as two cores were seldom free at once\n", name);
        return;
    }
    double peer = median(processes, turns);
    ratio(name, peer, peer * median(ratios, turns), 0.9);
}

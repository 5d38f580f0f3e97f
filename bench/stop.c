/* Stopping and resuming threads by signal, beside the Boehm collector, on the same threads. They
 * are blocked in a system call, without a bracket, and have all gone back to it before
 * each round. */
#define GC_THREADS
#include "bench.h"

#include <gc/gc.h>
#include <pthread.h>
#include <semaphore.h>
#include <unistd.h>

#define MAX_THREADS 128
#define ROUNDS 101

static sem_t ready, finish;
static size_t thread_count;

static void *block(void *unused)
{
    CHECK_OK(pcslot_thread_attach(NULL, NULL));
    sem_post(&ready);
    while (sem_wait(&finish) != 0)
        continue;
    return unused;
}

static void by_boehm(void)
{
    GC_stop_world_external();
    GC_start_world_external();
}

static void by_pcslot(void)
{
    pcslot_stop_options options = {.size = sizeof options, .flags = PCSLOT_STOP_BY_SIGNAL};
    pcslot_world *world;
    CHECK_OK(pcslot_world_stop(&options, &world, NULL));
    CHECK(pcslot_world_count(world) == thread_count);
    CHECK_OK(pcslot_world_resume(world));
}

static double time_once(void (*stop_and_resume)(void))
{
    usleep(500 + 20 * (useconds_t)thread_count);
    double start = now_ns();
    stop_and_resume();
    return (now_ns() - start) / 1000;
}

static void compare(void)
{
    double theirs[ROUNDS], ours[ROUNDS];
    size_t rounds = quick ? 3 : ROUNDS;
    for (size_t i = 0; i < rounds; i++) {
        theirs[i] = time_once(by_boehm);
        ours[i] = time_once(by_pcslot);
    }
    char name[64];
    snprintf(name, sizeof name, "Stopping %zu threads, against Boehm", thread_count);
    ratio(name, median(theirs, rounds), median(ours, rounds), 1);
}

int main(int argc, char **argv)
{
    static const size_t counts[] = {2, 16, MAX_THREADS};
    static pthread_t threads[MAX_THREADS];
    bench_start(argc, argv);
    GC_INIT();
    sem_init(&ready, 0, 0);
    sem_init(&finish, 0, 0);
    table("Stopping and resuming all threads by signal", "µs");
    for (size_t i = 0; i < COUNT(counts); i++) {
        for (; thread_count < counts[i]; thread_count++) {
            CHECK(pthread_create(&threads[thread_count], NULL, block, NULL) == 0);
            sem_wait(&ready);
        }
        compare();
    }
    for (size_t i = 0; i < thread_count; i++)
        sem_post(&finish);
    for (size_t i = 0; i < thread_count; i++)
        pthread_join(threads[i], NULL);
    return 0;
}

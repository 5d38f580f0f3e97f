/* A library to load and unload. It is built twice, with different names for its hot function. */
#include "work.h"

#ifndef HOT
#define HOT hot_in_plugin
#endif

static NOINLINE void HOT(uint64_t milliseconds)
{
    spin(milliseconds);
}

void plugin_work(uint64_t milliseconds);

void plugin_work(uint64_t milliseconds)
{
    HOT(milliseconds);
    NO_TAIL_CALL();
}

#ifdef EARLY
/* A thread that is running before any preloaded library's constructor has. */
#include <semaphore.h>

static pthread_t early;
static sem_t running;
static sem_t finishing;

static void *work_late(void *unused)
{
    sem_post(&running);
    sem_wait(&finishing);
    plugin_work(50);
    return unused;
}

__attribute__((constructor)) static void start_early(void)
{
    sem_init(&running, 0, 0);
    sem_init(&finishing, 0, 0);
    early = spawn(work_late, NULL);
    sem_wait(&running);
}

__attribute__((destructor)) static void finish_early(void)
{
    sem_post(&finishing);
    join(early);
}
#endif

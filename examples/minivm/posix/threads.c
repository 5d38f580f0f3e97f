/* Locks and threads, from pthreads. */
#include "../support.h"
#include "../system.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

struct lock {
    pthread_mutex_t mutex;
};

struct lock *lock_create(void)
{
    struct lock *lock = allocate(1, sizeof *lock);
    pthread_mutex_init(&lock->mutex, NULL);
    return lock;
}

void lock_free(struct lock *lock)
{
    pthread_mutex_destroy(&lock->mutex);
    free(lock);
}

void lock_take(struct lock *lock)
{
    pthread_mutex_lock(&lock->mutex);
}

void lock_drop(struct lock *lock)
{
    pthread_mutex_unlock(&lock->mutex);
}

struct os_thread {
    pthread_t id;
    void (*run)(void *data);
    void *data;
};

static void *start_thread(void *argument)
{
    const struct os_thread *thread = argument;
    thread->run(thread->data);
    return NULL;
}

struct os_thread *os_thread_start(void (*run)(void *data), void *data, size_t stack_size)
{
    struct os_thread *thread = allocate(1, sizeof *thread);
    thread->run = run;
    thread->data = data;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, stack_size);
    int error = pthread_create(&thread->id, &attributes, start_thread, thread);
    pthread_attr_destroy(&attributes);
    if (error)
        fail(EXIT_RUNTIME, "cannot start a thread: %s", strerror(error));
    return thread;
}

void os_thread_join(struct os_thread *thread)
{
    pthread_join(thread->id, NULL);
    free(thread);
}

void os_thread_sleep(int64_t milliseconds)
{
    struct timespec left = {milliseconds / 1000, milliseconds % 1000 * 1000000};
    while (nanosleep(&left, &left) != 0 && errno == EINTR)
        continue;
}

/* The monitor and the fence that code events use. */
#include "os/files.h"

#include <errno.h>
#include <linux/membarrier.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define SECOND 1000000000u
#define MILLISECOND 1000000u

static pthread_once_t monitor_made = PTHREAD_ONCE_INIT;
static pthread_mutex_t mutex;
static pthread_cond_t condition;
static PCS_THREAD_LOCAL bool entered_for_fork;
static void (*repair_child)(void);

static struct timespec to_timespec(uint64_t ns)
{
    return (struct timespec){(time_t)(ns / SECOND), (long)(ns % SECOND)};
}

static void sleep_for(uint64_t ns)
{
    struct timespec left = to_timespec(ns);
    while (syscall(SYS_nanosleep, &left, &left) != 0 && errno == EINTR)
        continue;
}

/* Where the kernel will not do it, time does: no processor holds a store back for this long. */
void pcs_os_fence_all_threads(void)
{
    if (syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0) != 0 ||
        syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0) != 0)
        sleep_for(10ul * MILLISECOND);
}

/* The mutex checks for errors so that a fork from a signal handler does not wait for its own
 * thread. */
static void make_monitor(void)
{
    pthread_mutexattr_t checking;
    pthread_mutexattr_init(&checking);
    pthread_mutexattr_settype(&checking, PTHREAD_MUTEX_ERRORCHECK);
    pthread_mutex_init(&mutex, &checking);
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&condition, &monotonic);
}

void pcs_os_monitor_enter(void)
{
    pthread_once(&monitor_made, make_monitor);
    pthread_mutex_lock(&mutex);
}

void pcs_os_monitor_leave(void)
{
    pthread_mutex_unlock(&mutex);
}

bool pcs_os_monitor_wait(uint64_t deadline)
{
    int cancellable;
    struct timespec until = to_timespec(deadline);
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellable);
    int error = deadline == PCS_NEVER ? pthread_cond_wait(&condition, &mutex)
                                      : pthread_cond_timedwait(&condition, &mutex, &until);
    pthread_setcancelstate(cancellable, NULL);
    return error != ETIMEDOUT;
}

void pcs_os_monitor_notify(void)
{
    pthread_cond_broadcast(&condition);
}

/* Threads run on until the exit handlers have finished. */
bool pcs_os_monitor_is_abandoned(void)
{
    return false;
}

static void before_fork(void)
{
    entered_for_fork = pthread_mutex_lock(&mutex) == 0;
}

static void in_parent(void)
{
    if (entered_for_fork)
        pthread_mutex_unlock(&mutex);
}

static void in_child(void)
{
    int saved_errno = errno;
    /* The mutex names its owner by a thread id, which the child does not have, so it is made anew.
     * The unlock is for tools that track locks. */
    pthread_mutex_unlock(&mutex);
    make_monitor();
    repair_child();
    errno = saved_errno;
}

void pcs_os_monitor_on_fork(void (*repair)(void))
{
    pthread_once(&monitor_made, make_monitor);
    repair_child = repair;
    pthread_atfork(before_fork, in_parent, in_child);
}

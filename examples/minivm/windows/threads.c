/* Locks and threads, from Windows. */
#include "../support.h"
#include "../system.h"

#include <errno.h>
#include <process.h>
#include <stdlib.h>
#include <string.h>
#include <windows.h>

struct lock {
    SRWLOCK slim;
};

struct lock *lock_create(void)
{
    struct lock *lock = allocate(1, sizeof *lock);
    InitializeSRWLock(&lock->slim);
    return lock;
}

void lock_free(struct lock *lock)
{
    free(lock);
}

void lock_take(struct lock *lock)
{
    AcquireSRWLockExclusive(&lock->slim);
}

void lock_drop(struct lock *lock)
{
    ReleaseSRWLockExclusive(&lock->slim);
}

struct os_thread {
    HANDLE handle;
    void (*run)(void *data);
    void *data;
};

static unsigned __stdcall start_thread(void *argument)
{
    const struct os_thread *thread = argument;
    thread->run(thread->data);
    return 0;
}

struct os_thread *os_thread_start(void (*run)(void *data), void *data, size_t stack_size)
{
    struct os_thread *thread = allocate(1, sizeof *thread);
    thread->run = run;
    thread->data = data;
    thread->handle = (HANDLE)_beginthreadex(NULL, (unsigned)stack_size, start_thread, thread,
                                            STACK_SIZE_PARAM_IS_A_RESERVATION, NULL);
    if (!thread->handle)
        fail(EXIT_RUNTIME, "cannot start a thread: %s", strerror(errno));
    return thread;
}

void os_thread_join(struct os_thread *thread)
{
    WaitForSingleObject(thread->handle, INFINITE);
    CloseHandle(thread->handle);
    free(thread);
}

void os_thread_sleep(int64_t milliseconds)
{
    for (; milliseconds > MAXLONG; milliseconds -= MAXLONG) /* Sleep() takes 32 bits */
        Sleep(MAXLONG);
    Sleep((DWORD)milliseconds);
}

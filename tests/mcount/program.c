/* A program for calltrace: threads, a fork, a longjmp, and an exit from inside open calls. With an
 * argument it only makes many calls. */
#include <pthread.h>
#include <setjmp.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static jmp_buf target;

static long fib(long n)
{
    return n < 2 ? n : fib(n - 1) + fib(n - 2);
}

static void leave(void)
{
    pthread_exit(NULL);
}

/* The C library jumps over a thread's first function instead of unwinding it. */
static void *worker(void *unused)
{
    fib(15);
    leave();
    return unused;
}

static void maybe_jump(int jump)
{
    if (jump)
        longjmp(target, 1);
}

static void nap(void)
{
    usleep(20000);
}

static void renamed(void)
{
}

static void quit(void)
{
    exit(chdir("/"));
}

int main(int argc, char **argv)
{
    (void)argv;
    if (argc > 1)
        return fib(25) != 75025;
    pthread_t threads[2];
    for (int i = 0; i < 2; i++)
        pthread_create(&threads[i], NULL, worker, NULL);
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
    if (fork() == 0)
        return fib(2) != 1;
    wait(NULL);
    if (!setjmp(target))
        maybe_jump(1);
    maybe_jump(0);
    nap();
    renamed();
    quit();
}

/* Hooks on fibers that park, resume out of order and change threads, and on a thread that ends. */
#include "portable/reports.h"

#include <errno.h>

#define FIBERS 3
#define DEPTH 4

static struct fiber fibers[FIBERS];
static struct fiber *home;
static size_t running;

static void resume(struct fiber *from, size_t which)
{
    home = from;
    running = which;
    switch_fiber(from, &fibers[which]);
}

static void park(void)
{
    switch_fiber(&fibers[running], home);
}

static void park_and_count(void)
{
    park();
    CHECK(count_hooked() == DEPTH);
}

static void park_in_callback(pcslot_return *ret, void *data)
{
    count_report(ret, data);
    errno = EDOM;
    park();
}

static NOINLINE int get_errno(void)
{
    NO_TAIL_CALL();
    return errno;
}

static NOINLINE double parks_as_it_returns(double x)
{
    CHECK_OK(pcslot_hook_return(OWN_SLOT(), park_in_callback, NULL));
    errno = ERANGE;
    return x * 2;
}

static void run_fiber(void)
{
    static volatile double half = 0.5;
    below_hooks(DEPTH, park_and_count);
    CHECK(parks_as_it_returns(half) == 1 && get_errno() == ERANGE);
    below_hooks(DEPTH, park);
}

static void resume_backwards(void *data)
{
    struct fiber own = {0};
    (void)data;
    for (size_t i = FIBERS; i--;) {
        resume(&own, i);
        CHECK(reported(PCSLOT_RETURNED, DEPTH + 1));
    }
}

static void resume_forwards(struct fiber *own)
{
    for (size_t i = 0; i < FIBERS; i++)
        resume(own, i);
    CHECK(reported(PCSLOT_RETURNED, 0) && count_hooked() == 0);
}

static void end_thread(void)
{
#ifdef _WIN32
    ExitThread(0);
#else
    pthread_exit(NULL);
#endif
}

static void end_below_hooks(void *data)
{
    (void)data;
    below_hooks(DEPTH, end_thread);
}

int main(void)
{
    struct fiber own = {0};
    struct thread thread;
    for (size_t i = 0; i < FIBERS; i++)
        make_fiber(&fibers[i], run_fiber);
    resume_forwards(&own);
    start_thread(&thread, resume_backwards, NULL);
    join_thread(&thread);
    resume_forwards(&own);

    start_thread(&thread, end_below_hooks, NULL);
    join_thread(&thread);
#ifdef _WIN32
    CHECK(reported(PCSLOT_UNHOOKED, DEPTH)); /* ExitThread does not unwind */
#else
    CHECK(reported(PCSLOT_UNWOUND, DEPTH));
#endif
    return 0;
}

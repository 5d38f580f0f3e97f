/* A tracer detaches and is unloaded while other threads are in traced calls and in
 * its callbacks. */
#include "check.h"
#include "traced.h"

#include <dlfcn.h>
#include <pcslot/mcount.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <sys/wait.h>
#include <unistd.h>

static void *plugin;
static bool loaded; /* not atomic: attaching and detaching must order it */
static atomic_int calls[2];
static atomic_int hold_at = -1;
static atomic_bool stop;
static sem_t held, released;

static long hold(void)
{
    CHECK(sem_post(&held) == 0 && sem_wait(&released) == 0);
    return 1;
}

static void on_callback(int is_exit)
{
    CHECK(loaded);
    if (hold_at == is_exit)
        hold();
    atomic_fetch_add_explicit(&calls[is_exit], 1, memory_order_relaxed);
    CHECK(loaded);
}

static pcslot_mcount_tracer load(void)
{
    plugin = dlopen("./plugin.so", RTLD_NOW);
    CHECK(plugin);
    pcslot_mcount_tracer tracer = *(const pcslot_mcount_tracer *)dlsym(plugin, "plugin_tracer");
    tracer.data = (void *)on_callback;
    calls[0] = calls[1] = 0;
    loaded = true;
    CHECK_OK(pcslot_mcount_attach(&tracer));
    return tracer;
}

static void unload(void)
{
    CHECK_OK(pcslot_mcount_detach(PCSLOT_FOREVER));
    loaded = false;
    CHECK(dlclose(plugin) == 0 && !dlopen("./plugin.so", RTLD_NOW | RTLD_NOLOAD));
}

static long one(void)
{
    return 1;
}

static void *call_plain(void *callee)
{
    CHECK(plain((long (*)(void))callee) == 2);
    return NULL;
}

static pthread_t start_held(long (*callee)(void))
{
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, call_plain, (void *)callee) == 0 && sem_wait(&held) == 0);
    return thread;
}

/* With `again`, the call returns under a later tracer, which must not hear of it. */
static void test_open_call(bool again)
{
    load();
    pthread_t thread = start_held(hold);
    CHECK(calls[0] == 1);
    unload();
    if (again)
        load();
    CHECK(sem_post(&released) == 0 && pthread_join(thread, NULL) == 0 && calls[1] == 0);
    if (again)
        unload();
}

static void test_open_callback(int is_exit)
{
    pcslot_mcount_tracer tracer = load();
    hold_at = is_exit;
    pthread_t thread = start_held(one);
    hold_at = -1;

    int status;
    pid_t child = fork();
    if (child == 0) /* the held thread does not exist here */
        _exit(pcslot_mcount_detach(0) != PCSLOT_OK);
    CHECK(waitpid(child, &status, 0) == child && status == 0);

    CHECK_STATUS(pcslot_mcount_detach(2), PCSLOT_ERR_TIMEOUT);
    CHECK_STATUS(pcslot_mcount_attach(&tracer), PCSLOT_ERR_RUNNING);
    CHECK(fib(5) == 5 && calls[0] == is_exit);
    CHECK(sem_post(&released) == 0);
    unload();
    CHECK(pthread_join(thread, NULL) == 0);
}

/* More threads than fit into the first row of seats, and only the last is in a callback. */
static void test_many_threads(void)
{
    pthread_t threads[70];
    load();
    for (size_t i = 0; i < COUNT(threads); i++) {
        hold_at = i + 1 < COUNT(threads) ? -1 : 0;
        threads[i] = start_held(hold_at ? hold : one);
    }
    hold_at = -1;
    CHECK_STATUS(pcslot_mcount_detach(1), PCSLOT_ERR_TIMEOUT);
    for (size_t i = 0; i < COUNT(threads); i++)
        CHECK(sem_post(&released) == 0);
    unload();
    for (size_t i = 0; i < COUNT(threads); i++)
        CHECK(pthread_join(threads[i], NULL) == 0);
}

static void *spin(void *unused)
{
    while (!stop)
        CHECK(fib(10) == 55);
    return unused;
}

static void test_races(void)
{
    pthread_t threads[2];
    for (size_t i = 0; i < COUNT(threads); i++)
        CHECK(pthread_create(&threads[i], NULL, spin, NULL) == 0);
    for (int round = 0; round < 30; round++) {
        load();
        while (calls[1] < 100)
            usleep(50);
        unload();
    }
    stop = true;
    for (size_t i = 0; i < COUNT(threads); i++)
        CHECK(pthread_join(threads[i], NULL) == 0);
}

int main(void)
{
    CHECK(sem_init(&held, 0, 0) == 0 && sem_init(&released, 0, 0) == 0);
    CHECK_OK(pcslot_mcount_patch(NULL));
    pcslot_mcount_switch_all(1);
    for (int i = 0; i < 2; i++) {
        test_open_call(i);
        test_open_callback(i);
    }
    test_many_threads();
    test_races();
    puts("ok");
}

/* usage: unload_mcount LIBRARY TRACED
 *
 * Detaches and closes a library that is libpcslot-mcount or contains it, while a traced call is
 * open on another thread and patched entries are switched on. The host has libpcslot itself. */
#include "fixtures.h"

#include <dlfcn.h>
#include <pcslot/mcount.h>

#define CALL(function) ((__typeof__(&(function)))dlsym(library, #function))

static void *traced;
static pthread_barrier_t barrier;

static int accept_call(pcslot_mcount_entry *entry, void *count)
{
    (void)entry;
    return ++*(int *)count;
}

static void wait_twice(void)
{
    pthread_barrier_wait(&barrier);
    pthread_barrier_wait(&barrier);
}

static void *call_traced(void *unused)
{
    ((void (*)(void (*)(void)))dlsym(traced, "call_back"))(wait_twice);
    return unused;
}

int main(int argc, char **argv)
{
    CHECK(argc == 3);
    void *library = dlopen(argv[1], RTLD_NOW);
    traced = dlopen(argv[2], RTLD_NOW);
    CHECK(library && traced && pthread_barrier_init(&barrier, NULL, 2) == 0);
    int calls = 0;
    pthread_t thread;
    pcslot_mcount_tracer tracer = {
        .size = sizeof tracer, .on_entry = accept_call, .on_return = count_return, .data = &calls};
    CHECK_OK(CALL(pcslot_mcount_patch)(NULL));
    CHECK_OK(CALL(pcslot_mcount_attach)(&tracer));
    CALL(pcslot_mcount_switch_all)(1);
    CHECK(pthread_create(&thread, NULL, call_traced, NULL) == 0);
    pthread_barrier_wait(&barrier);
    CHECK_OK(CALL(pcslot_mcount_detach)(10000));
    CHECK(dlclose(library) == 0);
    pthread_barrier_wait(&barrier);
    CHECK(pthread_join(thread, NULL) == 0);
    CHECK(((int (*)(int))dlsym(traced, "twice"))(21) == 42 && calls == 1);
    return 0;
}

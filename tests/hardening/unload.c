/* usage: unload LIBRARY [OTHER...]
 *
 * A host that does not link libpcslot. It closes the library, which is libpcslot or contains it,
 * with hooks live on two threads, a sampler running and the library's signal handlers in place.
 * Other libraries are opened after it and closed before it, and must then be gone. */
#include "check.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/wait.h>
#include <unistd.h>

#define CALL(library, function) ((__typeof__(&(function)))find(library, #function))

static void *first;
static uintptr_t trampoline;
static atomic_int returns, samples;
static pthread_barrier_t hooked, closed;

static void *find(void *library, const char *name)
{
    void *symbol = dlsym(library, name);
    CHECK(symbol);
    return symbol;
}

static void *open_library(const char *name)
{
    void *library = dlopen(name, RTLD_NOW | RTLD_LOCAL);
    if (!library)
        check_failed(__FILE__, __LINE__, "dlopen", dlerror());
    return library;
}

static void count_return(pcslot_return *ret, void *unused)
{
    (void)unused;
    CHECK(ret->reason == PCSLOT_RETURNED);
    returns++;
}

static pcslot_status count_sample(const pcslot_sample *sample, void *unused)
{
    (void)sample, (void)unused;
    samples++;
    return PCSLOT_OK;
}

/* It ends attached, after the library was closed. */
static NOINLINE void *other_thread(void *unused)
{
    CHECK(CALL(first, pcslot_thread_attach)(NULL, NULL) == PCSLOT_OK);
    CHECK(CALL(first, pcslot_hook_return)(OWN_SLOT(), count_return, NULL) == PCSLOT_OK);
    pthread_barrier_wait(&hooked);
    pthread_barrier_wait(&closed);
    return unused;
}

static void start_sampler(void)
{
    pcslot_sampler_options options = {.size = sizeof options, .on_sample = count_sample};
    pcslot_sampler *sampler;
    CHECK(CALL(first, pcslot_sampler_create)(&options, &sampler) == PCSLOT_OK);
    CHECK(CALL(first, pcslot_sampler_add_thread)(sampler, 0) == PCSLOT_OK);
    CHECK(CALL(first, pcslot_sampler_start)(sampler) == PCSLOT_OK);
}

static NOINLINE void hook_through_other(const char *name)
{
    void *other = open_library(name);
    CHECK(CALL(other, pcslot_hook_return)(OWN_SLOT(), count_return, NULL) == PCSLOT_OK);
    CHECK(CALL(first, pcslot_is_trampoline)(*OWN_SLOT()));
    CHECK(dlclose(other) == 0 && !dlopen(name, RTLD_NOW | RTLD_NOLOAD));
}

static NOINLINE void close_hooked(const char *name)
{
    CHECK(CALL(first, pcslot_hook_return)(OWN_SLOT(), count_return, NULL) == PCSLOT_OK);
    trampoline = *OWN_SLOT();
    CHECK(dlclose(first) == 0);
    /* Some hosts go on until a plug-in is gone, so as to load a new version. */
    for (int i = 0; i < 3 && (first = dlopen(name, RTLD_NOW | RTLD_NOLOAD)); i++)
        for (int times = 0; times < 2 && dlclose(first) == 0; times++)
            continue;
    NO_TAIL_CALL();
}

int main(int argc, char **argv)
{
    pthread_t thread;
    alarm(60);
    first = open_library(argv[1]);
    pthread_barrier_init(&hooked, NULL, 2);
    pthread_barrier_init(&closed, NULL, 2);
    CHECK(pthread_create(&thread, NULL, other_thread, NULL) == 0);
    pthread_barrier_wait(&hooked);
    start_sampler();
    for (int i = 2; i < argc; i++)
        hook_through_other(argv[i]);
    close_hooked(argv[1]);
    CHECK(returns == argc - 1);

    for (int seen = samples; samples == seen;)
        continue;
    pthread_barrier_wait(&closed);
    CHECK(pthread_join(thread, NULL) == 0 && returns == argc);
    int status;
    pid_t child = fork();
    if (!child)
        _Exit(0);
    CHECK(waitpid(child, &status, 0) == child && status == 0);

    /* Opened again, it is the same copy. The process ends with a hook live. */
    first = open_library(argv[1]);
    CHECK(CALL(first, pcslot_is_trampoline)(trampoline));
    CHECK(CALL(first, pcslot_hook_return)(OWN_SLOT(), count_return, NULL) == PCSLOT_OK);
    CHECK(dlclose(first) == 0);
    exit(0);
}

/* Walks through libraries while the loader's list changes, with no call to say that it has. */
#include "check.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

typedef void (*call_back_fn)(void (*function)(void *caller));

static char **paths; /* four libraries */
static call_back_fn steady;
static atomic_bool done;
static atomic_long signals;
static uintptr_t pc_in_library;

static NOINLINE void walk(void *caller)
{
    pcslot_iter iter;
    const pcslot_frame *frame;
    CHECK_OK(pcslot_iter_init(&iter, NULL));
    for (int i = 0; i < 3; i++)
        CHECK_OK(pcslot_iter_next(&iter, &frame));
    CHECK(frame->pc == (uintptr_t)caller);
}

static call_back_fn entry(void *library)
{
    CHECK(library);
    return (call_back_fn)dlsym(library, "call_back");
}

static void walk_in_handler(int signal)
{
    (void)signal;
    steady(walk);
    signals++;
}

/* The first two were loaded before the steady one, so its neighbours on both sides come and go. */
static void *churn(void *libraries)
{
    void **loaded = libraries;
    for (unsigned round = 0; round < 1000 || signals < 100; round++) {
        unsigned which = round * 7 / 5 % 3;
        if (loaded[which])
            CHECK(dlclose(loaded[which]) == 0);
        loaded[which] = loaded[which] ? NULL : dlopen(paths[which], RTLD_NOW);
        if (loaded[which])
            entry(loaded[which])(walk);
    }
    done = true;
    return NULL;
}

static void race(void)
{
    void *loaded[3] = {dlopen(paths[0], RTLD_NOW), dlopen(paths[1], RTLD_NOW)};
    steady = entry(dlopen(paths[3], RTLD_NOW));
    signal(SIGUSR1, walk_in_handler);
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, churn, loaded) == 0);
    while (!done) {
        for (int i = 0; i < 20; i++)
            steady(walk);
        /* An address in no module makes a search go through the whole list. */
        pcslot_code code;
        pcslot_code_info info = {.size = sizeof info, .start = (uintptr_t)&info, .length = 1};
        CHECK_OK(pcslot_code_add(&info, &code));
        CHECK_OK(pcslot_code_remove(code));
        pthread_kill(thread, SIGUSR1);
    }
    pthread_join(thread, NULL);
}

static NOINLINE void note_pc(void *caller)
{
    (void)caller;
    pc_in_library = (uintptr_t)__builtin_return_address(0);
}

/* What a walk makes of a return into the library. */
static NOINLINE pcslot_status step_into_library(void)
{
    pcslot_iter iter;
    const pcslot_frame *frame;
    CHECK_OK(pcslot_iter_init(&iter, NULL));
    CHECK_OK(pcslot_iter_next(&iter, &frame));
    volatile uintptr_t *slot = frame->return_slot;
    uintptr_t original = *slot;
    *slot = pc_in_library;
    pcslot_status status = pcslot_iter_next(&iter, &frame);
    *slot = original;
    NO_TAIL_CALL(); /* or the epilogue could load the link register first */
    return status;
}

/* A library that has gone is unknown code, even if its file is mapped in the same place. */
static void forget(void)
{
    Dl_info info;
    void *library = dlopen(paths[0], RTLD_NOW);
    entry(library)(walk);
    entry(library)(note_pc);
    CHECK(dladdr((void *)pc_in_library, &info) && dlclose(library) == 0);
    CHECK_STATUS(step_into_library(), PCSLOT_ERR_UNKNOWN_CODE);
    int file = open(paths[0], O_RDONLY);
    size_t size = (pc_in_library - (uintptr_t)info.dli_fbase) + 1;
    CHECK(mmap(info.dli_fbase, size, PROT_READ, MAP_PRIVATE, file, 0) == info.dli_fbase);
    CHECK_STATUS(step_into_library(), PCSLOT_ERR_UNKNOWN_CODE);
}

int main(int argc, char **argv)
{
    CHECK(argc == 5);
    paths = argv + 1;
#ifdef __GLIBC__ /* musl never unloads */
    forget();
#else
    (void)forget;
#endif
    race();
    puts("right");
    return 0;
}

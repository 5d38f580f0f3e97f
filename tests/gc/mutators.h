/* Attached threads for tests, and a collector that moves their one code object. */
#ifndef TESTS_MUTATORS_H
#define TESTS_MUTATORS_H

#include "scenario.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>

struct mutator {
    pthread_t thread;
    callee_fn callee; /* called from the generated code */
    long result;
};

static pcslot_code code;
static sem_t ready;
static atomic_bool done;
static atomic_long progress;

static inline void *mutator_main(void *data)
{
    struct mutator *m = data;
    CHECK_OK(pcslot_thread_attach(NULL, m));
    m->result = run(code, m->callee, (void *)1000);
    return NULL;
}

static inline void await(sem_t *semaphore)
{
    while (sem_wait(semaphore) != 0)
        continue;
}

/* Returns when the callee has posted `ready`. */
static inline void start(struct mutator *m, callee_fn callee)
{
    m->callee = callee;
    CHECK(pthread_create(&m->thread, NULL, mutator_main, m) == 0);
    await(&ready);
}

static inline long join(struct mutator *m)
{
    done = true;
    CHECK(pthread_join(m->thread, NULL) == 0);
    return m->result;
}

static inline long poll_until_done(void *unused)
{
    (void)unused;
    sem_post(&ready);
    for (; !done; progress++) {
        if (__atomic_load_n(pcslot_safepoint_word(), __ATOMIC_RELAXED))
            pcslot_safepoint();
        sched_yield();
    }
    return 0;
}

/* Without this, collections would follow each other before any thread has woken. */
static inline void expect_progress(void)
{
    for (long before = progress; progress == before;)
        usleep(20);
}

static inline pcslot_world *stop(uint32_t flags)
{
    pcslot_stop_options options = {.size = sizeof options, .flags = flags, .timeout_ms = 50000};
    pcslot_world *world = NULL;
    CHECK_OK(pcslot_world_stop(&options, &world, NULL));
    return world;
}

static inline uintptr_t elsewhere(void)
{
    return at((info_of(code).start - at(0) + 256) % 65536);
}

static inline void add_thread(pcslot_reloc *reloc, pcslot_world *world, size_t index,
                              pcslot_reloc_fn visit)
{
    pcslot_iter iter;
    CHECK_OK(pcslot_world_iter(world, index, &iter, 0));
    CHECK_OK(pcslot_reloc_add_stack(reloc, &iter, visit, NULL));
}

static inline void commit(pcslot_reloc *reloc)
{
    pcslot_code_info old = info_of(code);
    CHECK_OK(pcslot_reloc_move(reloc, code, elsewhere()));
    CHECK_OK(pcslot_reloc_prepare(reloc));
    move_bytes(old.start, elsewhere(), old.length);
    CHECK_OK(pcslot_reloc_commit(reloc));
}

static inline void collect(uint32_t flags, pcslot_reloc_fn visit)
{
    pcslot_world *world = stop(flags);
    pcslot_reloc *reloc;
    CHECK_OK(pcslot_reloc_begin(&reloc));
    for (size_t i = 0; i < pcslot_world_count(world); i++)
        add_thread(reloc, world, i, visit);
    commit(reloc);
    CHECK_OK(pcslot_world_resume(world));
}

#endif

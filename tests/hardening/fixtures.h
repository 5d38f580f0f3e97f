/* What several of these tests need: callbacks that do nothing, and things to hand to the library.
 */
#ifndef TESTS_FIXTURES_H
#define TESTS_FIXTURES_H

#include "jit.h"

#include <pthread.h>
#include <semaphore.h>

/* Addresses for code that never runs. */
#define NOWHERE ((uintptr_t)1 << 45)

static inline pcslot_answer not_mine(const pcslot_query *query, uintptr_t **stash, void *data)
{
    (void)query, (void)stash, (void)data;
    return PCSLOT_NOT_MINE;
}

static inline uintptr_t same_word(uintptr_t word)
{
    return word;
}

static inline int no_code(uintptr_t address, pcslot_code_info *info, void *data)
{
    (void)address, (void)info, (void)data;
    return 0;
}

static inline void ignore_pages(pcslot_page_event event, void *start, size_t size, void *data)
{
    (void)event, (void)start, (void)size, (void)data;
}

static inline pcslot_status ignore_event(const pcslot_event *event, void *data)
{
    (void)event, (void)data;
    return PCSLOT_OK;
}

static inline pcslot_status ignore_sample(const pcslot_sample *sample, void *data)
{
    (void)sample, (void)data;
    return PCSLOT_OK;
}

/* These four add one to the int at their last argument. */

static inline void count_call(void *count)
{
    ++*(int *)count;
}

static inline void count_return(pcslot_return *ret, void *count)
{
    (void)ret;
    count_call(count);
}

static inline void count_frame(const pcslot_frame *frame, void *count)
{
    (void)frame;
    count_call(count);
}

static inline void count_hook(const pcslot_return *hook, pcslot_return_fn on_return, void *data,
                              void *count)
{
    (void)hook, (void)on_return, (void)data;
    count_call(count);
}

static inline void count_words(uintptr_t *low, uintptr_t *high, void *count)
{
    *(size_t *)count += (size_t)(high - low);
}

static inline bool is_free(uintptr_t address)
{
    pcslot_code_info info = code_at(0, 0, NULL);
    return pcslot_code_find(address, &info) == PCSLOT_ERR_NOT_FOUND;
}

/* A thread that waits until it is dismissed. */
struct bystander {
    pthread_t thread;
    bool attaches;
    sem_t ready, dismissed;
};

static inline void *stand_by(void *argument)
{
    struct bystander *self = argument;
    if (self->attaches)
        CHECK_OK(pcslot_thread_attach(NULL, self));
    sem_post(&self->ready);
    while (sem_wait(&self->dismissed) != 0)
        continue;
    return NULL;
}

static inline void summon(struct bystander *bystander, bool attaches)
{
    bystander->attaches = attaches;
    CHECK(sem_init(&bystander->ready, 0, 0) == 0 && sem_init(&bystander->dismissed, 0, 0) == 0);
    CHECK(pthread_create(&bystander->thread, NULL, stand_by, bystander) == 0);
    while (sem_wait(&bystander->ready) != 0)
        continue;
}

static inline void dismiss(struct bystander *bystander)
{
    sem_post(&bystander->dismissed);
    CHECK(pthread_join(bystander->thread, NULL) == 0);
}

#endif

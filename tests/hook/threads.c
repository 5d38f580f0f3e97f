/* Threads hook at once, on slots that share a part of the table, while observers come and go. */
#include "words.h"

#include <pthread.h>

enum {
    THREADS = 4,
    SLOTS = 32
};

static uintptr_t shared[THREADS][SLOTS];

static void *work(void *data)
{
    uintptr_t *slots = data;
    struct ticket tickets[SLOTS][3];
    struct ticket own[20];
    for (int round = 0; round < 200; round++) {
        pcslot_stack stack;
        CHECK_OK(pcslot_stack_add(slots, sizeof shared[0], NULL, &stack));
        for (int i = 0; i < SLOTS; i++) {
            slots[i] = WORD_CODE + 1 + (uintptr_t)i;
            for (int j = 0; j < 3; j++)
                hook_word(&slots[i], &tickets[i][j]);
        }
        descend(own, COUNT(own), NULL);
        CHECK(all_reported(own, COUNT(own), PCSLOT_RETURNED));
        CHECK_OK(pcslot_stack_remove(stack));
        for (int i = 0; i < SLOTS; i++)
            CHECK(all_reported(tickets[i], 3, PCSLOT_ABANDONED) &&
                  tickets[i][0].caller == WORD_CODE + 1 + (uintptr_t)i);
    }
    return NULL;
}

int main(void)
{
    pthread_t threads[THREADS];
    give_words_frames();
    for (int i = 0; i < THREADS; i++)
        CHECK(pthread_create(&threads[i], NULL, work, shared[i]) == 0);
    for (int i = 0; i < 200; i++) {
        pcslot_page_observer_id id;
        CHECK_OK(pcslot_page_observer_add(count_pages, NULL, &id));
        CHECK_OK(pcslot_page_observer_remove(id));
    }
    for (int i = 0; i < THREADS; i++)
        CHECK(pthread_join(threads[i], NULL) == 0);
    puts("ok");
}

/* Fibers that park inside hooked frames, change threads, die unfinished, or are copied. */
#include "words.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <ucontext.h>

enum {
    FIBERS = 7,
    DEPTH = 12,
    SIZE = 40 * 1024 /* neighbours share parts of the table */
};

static struct fiber {
    ucontext_t context, scheduler;
    pcslot_stack stack;
    struct ticket tickets[DEPTH], outermost;
} fibers[FIBERS], *current;
static _Alignas(16) char stacks[FIBERS][SIZE];

static void park(void)
{
    CHECK(swapcontext(&current->context, &current->scheduler) == 0);
}

static void *resume(void *fiber)
{
    current = fiber;
    CHECK(swapcontext(&current->scheduler, &current->context) == 0);
    return NULL;
}

static void resume_on_a_new_thread(struct fiber *fiber)
{
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, resume, fiber) == 0 && pthread_join(thread, NULL) == 0);
}

static void check_stack(pcslot_return *ret, void *data)
{
    void *found = NULL;
    pcslot_stack stack = pcslot_stack_find(ret->slot, &found);
    struct fiber *fiber = found;
    CHECK(fiber && stack == fiber->stack && data == &fiber->outermost);
    punch(ret, data);
}

static void park_below_hooks(void)
{
    hook_with(OWN_SLOT(), check_stack, &current->outermost);
    descend(current->tickets, DEPTH, park);
    NO_TAIL_CALL();
}

static void start(int number, void (*function)(void))
{
    struct fiber *fiber = &fibers[number];
    CHECK_OK(pcslot_stack_add(stacks[number], SIZE, fiber, &fiber->stack));
    CHECK(getcontext(&fiber->context) == 0);
    fiber->context.uc_stack = (stack_t){.ss_sp = stacks[number], .ss_size = SIZE};
    fiber->context.uc_link = &fiber->scheduler;
    makecontext(&fiber->context, function, 0);
    resume(fiber);
}

static size_t hooked_in_parked(struct fiber *fiber)
{
    pcslot_iter iter;
    pcslot_walk_options options = {.size = sizeof options, .flags = PCSLOT_WALK_AT_CALL};
    CHECK_OK(pcslot_iter_init_context(&iter, &fiber->context, &options));
    return hooked_in(&iter);
}

static void test_out_of_order(void)
{
    for (int i = 0; i < FIBERS; i++)
        start(i, park_below_hooks);
    for (int i = 0; i < FIBERS; i++) {
        struct fiber *fiber = &fibers[(3 * i + 2) % FIBERS];
        CHECK(hooked_in_parked(fiber) == DEPTH + 1 && !fiber->tickets[DEPTH - 1].reports);
        if (i == 3)
            resume_on_a_new_thread(fiber);
        else if (i % 2 == 0)
            resume(fiber);
        CHECK_OK(pcslot_stack_remove(fiber->stack));
        pcslot_return_reason reason = i % 2 && i != 3 ? PCSLOT_ABANDONED : PCSLOT_RETURNED;
        CHECK(all_reported(fiber->tickets, DEPTH, reason) && REPORTED(fiber->outermost, reason));
    }
}

/* Compilers keep errno's address across a call. */
static int *(*volatile errno_place)(void) = __errno_location;

static void park_in_callback(pcslot_return *ret, void *data)
{
    park();
    *errno_place() = EDOM;
    punch(ret, data);
}

static NOINLINE void set_errno(void)
{
    HOOK(&current->tickets[0]);
    hook_with(OWN_SLOT(), park_in_callback, &current->tickets[1]);
    *errno_place() = ERANGE;
}

static void keep_errno(void)
{
    set_errno();
    CHECK(*errno_place() == ERANGE);
}

static void test_callback_that_changes_threads(void)
{
    start(0, keep_errno);
    resume_on_a_new_thread(&fibers[0]);
    CHECK(all_reported(fibers[0].tickets, 2, PCSLOT_RETURNED));
    CHECK_OK(pcslot_stack_remove(fibers[0].stack));
}

static void adjust(void *words, size_t size, const char *from, ptrdiff_t distance)
{
    for (uintptr_t *word = words; size; word++, size -= sizeof *word)
        if (*word - (uintptr_t)from < SIZE)
            *word += (uintptr_t)distance;
}

/* Copies the frames of a parked fiber as a runtime would, with the pointers into them. */
static void move_frames(struct fiber *fiber, char *stack, ptrdiff_t distance)
{
    char *sp = (char *)context_words(&fiber->context)[CONTEXT_SP];
    size_t size = (size_t)(stack + SIZE - sp);
    memmove(sp + distance, sp, size);
    adjust(sp + distance, size, stack, distance);
    adjust(context_words(&fiber->context), CONTEXT_WORDS * sizeof(uintptr_t), stack, distance);
    CHECK_OK(pcslot_hooks_move(sp, size, sp + distance));
}

static void park_plainly(void)
{
    descend(current->tickets, DEPTH, park);
    NO_TAIL_CALL();
}

static void test_copied_stack(void)
{
    start(0, park_plainly);
    start(1, park_plainly);
    move_frames(&fibers[0], stacks[0], SIZE);
    CHECK(all_reported(fibers[1].tickets, DEPTH, PCSLOT_ABANDONED));
    CHECK_OK(pcslot_stack_remove(fibers[0].stack));
    memset(stacks[0], 0, SIZE);
    move_frames(&fibers[0], stacks[1], -48); /* over itself */
    CHECK(hooked_in_parked(&fibers[0]) == DEPTH && !fibers[0].tickets[0].reports);
    resume(&fibers[0]);
    CHECK(all_reported(fibers[0].tickets, DEPTH, PCSLOT_RETURNED));
    CHECK(pcslot_stack_find(fibers[0].tickets[0].slot, NULL) == fibers[1].stack);
    CHECK_OK(pcslot_stack_remove(fibers[1].stack));
}

/* As a tail call with more stack arguments does, and back. */
static NOINLINE void move_own_slot(struct ticket *tickets)
{
    static uintptr_t elsewhere[2];
    uintptr_t *slot = OWN_SLOT();
    uintptr_t *key = key_of(slot);
    uintptr_t caller = stripped(*slot);
    HOOK(&tickets[0]);
    HOOK(&tickets[1]);
    for (size_t i = 0; i < COUNT(elsewhere); i++) {
        elsewhere[i] = *slot;
        CHECK_OK(pcslot_hooks_move(key, sizeof *slot, &elsewhere[i]));
        CHECK(!pcslot_resolve(slot) && real_address_in(&elsewhere[i]) == caller);
        CHECK_OK(pcslot_hooks_move(&elsewhere[i], sizeof *slot, key));
    }
    CHECK(!tickets[1].reports);
}

static void test_copied_slot(void)
{
    struct ticket tickets[2];
    move_own_slot(tickets);
    CHECK(all_reported(tickets, 2, PCSLOT_RETURNED));
}

/* An argument says that return addresses are not signed. A signature holds for one sp only. */
int main(int argc, char **argv)
{
    (void)argv;
    watch_pages();
    give_words_frames();
    steadily(test_out_of_order);
    steadily(test_callback_that_changes_threads);
    if (!HAS_LINK_REGISTER || argc > 1)
        steadily(test_copied_stack);
    steadily(test_copied_slot);
    puts("ok");
}

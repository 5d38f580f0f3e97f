/* Control flow on one stack: tail calls, recursion, callbacks that hook or jump, and longjmp. */
#include "tickets.h"

#include <pthread.h>
#include <setjmp.h>

#include FOR_CPU(functions)

enum {
    DEPTH = 40
};

#define MILLION ((size_t)affordable(1000000))

static struct ticket tickets[2 * DEPTH], others[2 * DEPTH];
static jmp_buf landing;

/* Hooks itself, and jumps to itself for the next ticket, as compilers do only when
 * they optimise. */
void tail_calls(struct ticket *first, struct ticket *end);
ASSEMBLY(TAIL_CALLS);

struct ticket *hook_next(struct ticket *ticket, struct ticket *end, uintptr_t *slot)
{
    (void)end;
    hook_with(slot, punch, ticket);
    return ticket + 1;
}

static void test_tail_calls(void)
{
    tail_calls(tickets, tickets + DEPTH);
    CHECK(all_reported(tickets, DEPTH, PCSLOT_RETURNED));
    CHECK(tickets[0].slot == tickets[DEPTH - 1].slot);
    CHECK(tickets[0].caller == tickets[DEPTH - 1].caller);
}

static void count_million(void)
{
    CHECK(hooked_frames() == MILLION);
}

static void *recurse(void *data)
{
    descend(data, MILLION, count_million);
    CHECK(all_reported(data, MILLION, PCSLOT_RETURNED));
    size_t first_time = record_bytes;
    descend(data, MILLION, NULL);
    CHECK(all_reported(data, MILLION, PCSLOT_RETURNED) && record_bytes == first_time);
    return NULL;
}

static void test_recursion(void)
{
    size_t before = record_bytes;
    struct ticket *many = calloc(MILLION, sizeof *many);
    pthread_attr_t attributes;
    pthread_t thread;
    CHECK(many && pthread_attr_init(&attributes) == 0);
    CHECK(pthread_attr_setstacksize(&attributes, 256ul * MILLION) == 0);
    CHECK(pthread_create(&thread, &attributes, recurse, many) == 0);
    CHECK(pthread_join(thread, NULL) == 0);
    /* Only the table for the stack's end may stay: it can be shared with a neighbour. */
    CHECK(record_bytes - before < 400000);
    free(many);
}

static void hook_more(pcslot_return *ret, void *data)
{
    punch(ret, data);
    HOOK(&others[0]);
    descend(others + 1, 3, NULL);
    hook_with(ret->slot, punch, &tickets[1]);
}

static void jump_away(pcslot_return *ret, void *data)
{
    punch(ret, data);
    longjmp(landing, 1);
}

static NOINLINE void hooked_twice(struct ticket *older, pcslot_return_fn newer)
{
    if (older)
        HOOK(older);
    hook_with(OWN_SLOT(), newer, &tickets[2]);
    NO_TAIL_CALL();
}

static void test_hooks_from_a_callback(void)
{
    hooked_twice(NULL, hook_more);
    CHECK(all_reported(tickets + 1, 2, PCSLOT_RETURNED));
    hooked_twice(&tickets[0], hook_more);
    CHECK(all_reported(tickets, 3, PCSLOT_RETURNED) && all_reported(others, 4, PCSLOT_RETURNED));
}

static void test_callback_that_jumps(void)
{
    if (!setjmp(landing))
        hooked_twice(&tickets[0], jump_away);
    CHECK(REPORTED(tickets[2], PCSLOT_RETURNED) && !tickets[0].reports);
    hooked_twice(NULL, punch);
    CHECK(REPORTED(tickets[0], PCSLOT_ABANDONED) && REPORTED(tickets[2], PCSLOT_RETURNED));
}

static void jump(void)
{
    longjmp(landing, 1);
}

static void count_all(void)
{
    CHECK(hooked_frames() == 2ul * DEPTH);
}

static NOINLINE void run(struct ticket *first, size_t depth, void (*bottom)(void))
{
    if (!setjmp(landing))
        descend(first, depth, bottom);
}

static void test_longjmp(void)
{
    run(tickets, DEPTH, jump);
    CHECK(hooked_frames() == 0 && !tickets[0].reports);
    run(others, 2ul * DEPTH, count_all);
    CHECK(all_reported(others, 2ul * DEPTH, PCSLOT_RETURNED));
    for (int i = 0; i < DEPTH; i++)
        CHECK(REPORTED(tickets[i], PCSLOT_ABANDONED) && tickets[i].slot == others[i].slot &&
              tickets[i].caller == others[i].caller);
}

int main(void)
{
    watch_pages();
    steadily(test_tail_calls);
    steadily(test_hooks_from_a_callback);
    steadily(test_callback_that_jumps);
    steadily(test_longjmp);
    test_recursion();
    puts("ok");
}

/* Collects at each level of a recursion through generated code, on two threads in turn. */
#include "collector.h"

#include <pthread.h>

#define DEPTH 5

static int depth;

static NOINLINE int recurse(void)
{
    hook_return_to_code();
    int levels = ++depth % DEPTH ? call_through_code(recurse) : 0;
    collect();
    return levels + 1;
}

static void *run(void *unused)
{
    CHECK(call_through_code(recurse) == DEPTH);
    return unused;
}

int main(void)
{
    pthread_t thread;
    add_code();
    run(NULL);
    CHECK(pthread_create(&thread, NULL, run, NULL) == 0 && pthread_join(thread, NULL) == 0);
    printf("%d moved returns\n", reports[PCSLOT_RETURNED]);
    return 0;
}

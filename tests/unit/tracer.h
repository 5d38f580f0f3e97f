/* A toy tracer with a resolver, which really hooks slots. Like uftrace, it can put the original
 * back for a time and still return through its stash. */
#ifndef TESTS_TRACER_H
#define TESTS_TRACER_H

#include <pcslot.h>
#include <stdbool.h>

struct toy_tracer {
    uintptr_t *slot;
    uintptr_t stash;
    uintptr_t snapshot;
    int fired;
    pcslot_answer answer;
};

extern struct toy_tracer toy;
extern const char toy_trampoline[];

pcslot_resolver_id toy_add_resolver(void);
void toy_hook(uintptr_t *slot);

#endif

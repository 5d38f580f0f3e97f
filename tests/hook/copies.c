/* Two copies of the library in one process see each other's hooks, resolvers and code objects. */
#include "copy.h"
#include "generated.h"
#include "tickets.h"

#include <dlfcn.h>

static const struct copy own = {EACH_FUNCTION(ADDRESS)};
static const struct copy *one, *other;
static struct ticket tickets[2], early;
static uintptr_t word, stash;

static pcslot_answer resolve(const pcslot_query *query, uintptr_t **found, void *data)
{
    (void)data;
    *found = &stash;
    return query->word == &word ? PCSLOT_MINE : PCSLOT_NOT_MINE;
}

static uintptr_t to_second_place(const pcslot_frame *frame, void *data)
{
    (void)frame;
    (void)data;
    return place(1);
}

static NOINLINE void callee(void)
{
    uintptr_t *slot = OWN_SLOT();
    CHECK_OK(one->hook_return(slot, punch, &tickets[0]));
    CHECK(other->is_trampoline(*slot) && *other->resolve(slot) == place(0) + AFTER_CALL);
    CHECK_OK(other->hook_return(slot, punch, &tickets[1]));
    CHECK_OK(other->relocate(NULL, to_second_place, NULL, NULL));
    CHECK(*one->resolve(slot) == place(1) + AFTER_CALL);
}

static void test(const struct copy *first, const struct copy *second)
{
    one = first;
    other = second;
    pcslot_code code;
    pcslot_code_info info = {.size = sizeof info, .start = place(0), .length = PLACE_SIZE};
    memset(tickets, 0, sizeof tickets);
    CHECK_OK(one->code_add(&info, &code));
    CHECK(run_at(0, callee) == 1 && all_reported(tickets, 2, PCSLOT_RETURNED));
    CHECK_OK(other->code_remove(code));

    pcslot_resolver_id id;
    pcslot_resolver resolver = {.size = sizeof resolver, .name = "test", .resolve = resolve};
    CHECK_OK(one->resolver_add(&resolver, &id));
    CHECK(other->resolve(&word) == &stash);
    CHECK_OK(other->resolver_remove(id));
    CHECK(one->resolve(&word) == &word);
}

static NOINLINE void load_and_test(void)
{
    HOOK(&early);
    void *tracer = dlopen("libtracer.so", RTLD_NOW);
    CHECK(tracer);
    const struct copy *theirs = dlsym(tracer, "tracers_copy");
    CHECK(theirs && theirs->resolve != own.resolve);
    CHECK_OK(theirs->unhook_slot(OWN_SLOT(), NULL));
    test(&own, theirs);
    test(theirs, &own);
    early.reports = 0;
    CHECK_OK(theirs->hook_return(OWN_SLOT(), punch, &early));
    CHECK(dlclose(tracer) == 0);
}

int main(void)
{
    generate();
    load_and_test();
    CHECK(REPORTED(early, PCSLOT_RETURNED));
    puts("ok");
}

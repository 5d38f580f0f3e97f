/* Scenarios for libpcslot-mcount. */
#include "fixtures.h"
#include "scenarios.h"

#include <dlfcn.h>
#include <pcslot/mcount.h>

#define FUNCTIONS 2 /* in traced.c */

struct calls {
    int entries;
    int exits;
};

static int on_entry(pcslot_mcount_entry *entry, void *calls)
{
    CHECK(pcslot_mcount_argument(entry, 0) && pcslot_mcount_vector(entry, 0));
    return ++((struct calls *)calls)->entries;
}

static void on_leaving(pcslot_return *ret, void *calls)
{
    (void)ret;
    ((struct calls *)calls)->exits++;
}

static bool computes(void *library)
{
    return ((int (*)(int))dlsym(library, "twice"))(21) == 42;
}

static void patch_and_trace(const char *path)
{
    struct calls calls = {0};
    pcslot_mcount_tracer tracer = {
        .size = sizeof tracer, .on_entry = on_entry, .on_return = on_leaving, .data = &calls};
    struct bystander other; /* for whose sake there are barriers */
    size_t count = 0;
    summon(&other, false);
    void *library = dlopen(path, RTLD_NOW);
    CHECK(library);
    TRY_OR(pcslot_mcount_patch(&count), computes(library));
    CHECK(count == FUNCTIONS);
    /* This one finds out whether the library is still there. */
    TRY_OR(pcslot_mcount_patch(&count), computes(library));
    CHECK(count == FUNCTIONS);

    TRY_OR(pcslot_mcount_attach(&tracer), pcslot_mcount_detach(0) == PCSLOT_ERR_STATE);
    SURE(pcslot_mcount_switch((uintptr_t)dlsym(library, "twice"), 1) == PCSLOT_OK);
    covers("pcslot_mcount_argument pcslot_mcount_vector");
    SURE(computes(library) && calls.entries == 1 && calls.exits == 1);
    TRY_OR(pcslot_mcount_detach(1000), computes(library) && calls.exits == 2);
    SURE((pcslot_mcount_switch_all(0), pcslot_mcount_stub()));
    dlclose(library);
    CHECK(pcslot_mcount_patch(&count) == PCSLOT_OK && count == 0);
    dismiss(&other);
}

void short_nops_scenario(void)
{
    patch_and_trace("../patchable.so");
}

void long_nops_scenario(void)
{
    patch_and_trace("../long_nops.so");
}

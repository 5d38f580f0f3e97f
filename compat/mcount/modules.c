/* Patches each loaded module once, and forgets those that have been unloaded. */
#include "private.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

struct round {
    int memory;
    unsigned long long loads;
    bool overtaken; /* by a further load */
    bool swept;
    pcslot_status status;
};

static void after_fork(void)
{
    pthread_mutex_init(&lock, NULL);
    pcs_patch_readers = 0;
}

static void forget_unloaded(int memory)
{
    _Atomic(struct pcs_patch *) *link = &pcs_patches;
    for (struct pcs_patch *patch; (patch = *link);) {
        if (pcs_patch_is_in_place(memory, patch)) {
            link = &patch->next;
            continue;
        }
        *link = patch->next;
        while (pcs_patch_readers)
            sched_yield();
        pcs_patch_destroy(patch);
    }
}

static bool is_patched(const struct dl_phdr_info *module)
{
    for (const struct pcs_patch *patch = pcs_patches; patch; patch = patch->next)
        if (pcs_module_holds(module, patch->switches[0].function, 1, PF_X))
            return true;
    return false;
}

static int count_loads(struct dl_phdr_info *module, size_t size, void *loads)
{
    (void)size;
    *(unsigned long long *)loads = module->dlpi_adds;
    return 1;
}

/* A module that another thread is loading is listed before it is relocated. dladdr waits for the
 * lock that dlopen holds throughout, so the loads counted before it are complete. */
static unsigned long long complete_loads(void)
{
    unsigned long long loads = 0;
    dl_iterate_phdr(count_loads, &loads);
    dladdr(&lock, &(Dl_info){0});
    return loads;
}

/* No module comes or goes while dl_iterate_phdr runs. */
static int patch_module(struct dl_phdr_info *module, size_t size, void *data)
{
    (void)size;
    struct round *round = data;
    round->overtaken = module->dlpi_adds != round->loads;
    if (round->overtaken)
        return 1;
    if (!round->swept)
        forget_unloaded(round->memory);
    round->swept = true;
    if (is_patched(module))
        return 0;
    struct pcs_sites sites;
    struct pcs_patch *patch = NULL;
    pcslot_status status = pcs_sites_read(module, &sites);
    if (status == PCSLOT_OK)
        status = pcs_patch_create(round->memory, &sites, &patch);
    free(sites.at);
    if (patch) {
        patch->next = pcs_patches;
        pcs_patches = patch;
    }
    if (round->status == PCSLOT_OK)
        round->status = status;
    return 0;
}

static struct round patch_all(unsigned long long loads, size_t *count)
{
    static bool fork_is_handled;
    pthread_mutex_lock(&lock);
    fork_is_handled = fork_is_handled || pthread_atfork(NULL, NULL, after_fork) == 0;
    struct round round = {.memory = open("/proc/self/mem", O_RDWR | O_CLOEXEC), .loads = loads};
    if (round.memory < 0) {
        round.status = PCSLOT_ERR_PERMISSION;
    } else {
        dl_iterate_phdr(patch_module, &round);
        close(round.memory);
    }
    if (count) {
        *count = 0;
        for (const struct pcs_patch *patch = pcs_patches; patch; patch = patch->next)
            *count += patch->count;
    }
    pthread_mutex_unlock(&lock);
    return round;
}

pcslot_status pcslot_mcount_patch(size_t *count)
{
    int cancellation;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellation);
    struct round round;
    do
        round = patch_all(complete_loads(), count);
    while (round.overtaken);
    pthread_setcancelstate(cancellation, NULL);
    return round.status;
}

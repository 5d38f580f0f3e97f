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
        if (pcs_module_holds(module, patch->switches[0].site, PCS_SITE_SIZE, PF_X))
            return true;
    return false;
}

/* A module that another thread is loading is listed before its relocation, but found only after. */
static bool is_relocated(const struct dl_phdr_info *module)
{
    struct dl_find_object found;
    for (size_t i = 0; i < module->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &module->dlpi_phdr[i];
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_X)
            return _dl_find_object((void *)(module->dlpi_addr + segment->p_vaddr), &found) == 0;
    }
    return false;
}

/* No module comes or goes while dl_iterate_phdr runs. */
static int patch_module(struct dl_phdr_info *module, size_t size, void *data)
{
    (void)size;
    struct round *round = data;
    if (!round->swept)
        forget_unloaded(round->memory);
    round->swept = true;
    if (is_patched(module) || !is_relocated(module))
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

pcslot_status pcslot_mcount_patch(size_t *count)
{
    static bool fork_is_handled;
    int cancellation;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellation);
    pthread_mutex_lock(&lock);
    fork_is_handled = fork_is_handled || pthread_atfork(NULL, NULL, after_fork) == 0;
    struct round round = {.memory = open("/proc/self/mem", O_RDWR | O_CLOEXEC)};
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
    pthread_setcancelstate(cancellation, NULL);
    return round.status;
}

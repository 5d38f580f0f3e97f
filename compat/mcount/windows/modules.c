/* Patches each loaded module once, and forgets those that have been unloaded. */
#include "image.h"

#include <psapi.h>
#include <stdlib.h>

#define SPARE_MODULES 16

static SRWLOCK lock = SRWLOCK_INIT;

struct modules {
    HMODULE *each; /* NULL for one that has gone */
    size_t count;
};

bool pcs_mcount_peek(uintptr_t address, void *bytes, size_t size)
{
    return ReadProcessMemory(GetCurrentProcess(), (const void *)address, bytes, size, NULL);
}

static pcslot_status list_modules(struct modules *modules)
{
    for (DWORD room = 0, needed = 0; needed >= room;) {
        room = needed + SPARE_MODULES * (DWORD)sizeof(HMODULE);
        free(modules->each);
        *modules = (struct modules){malloc(room), 0};
        if (!modules->each)
            return PCSLOT_ERR_NO_MEMORY;
        if (!K32EnumProcessModules(GetCurrentProcess(), modules->each, room, &needed))
            return PCSLOT_ERR_SYSTEM;
        modules->count = needed / sizeof(HMODULE);
    }
    return PCSLOT_OK;
}

static pcslot_status patch_module(HMODULE module)
{
    if (!module ||
        pcs_patches_cover((uintptr_t)module, pcs_image_headers(module)->OptionalHeader.SizeOfImage))
        return PCSLOT_OK;
    struct pcs_sites sites;
    pcslot_status status = pcs_sites_read(module, &sites);
    if (status == PCSLOT_OK)
        status = pcs_patches_add(&sites);
    free(sites.at);
    return status;
}

/* A DLL's initialiser may call this, so the loader's lock is never taken under ours. */
pcslot_status pcslot_mcount_patch(size_t *count)
{
    struct modules modules = {NULL, 0};
    pcslot_status status = pcs_mcount_stay_loaded();
    if (status == PCSLOT_OK)
        status = list_modules(&modules);
    for (size_t i = 0; i < modules.count; i++)
        GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS, (const void *)modules.each[i],
                           &modules.each[i]);
    AcquireSRWLockExclusive(&lock);
    pcs_patches_forget_unloaded();
    for (size_t i = 0; i < modules.count; i++) {
        pcslot_status outcome = patch_module(modules.each[i]);
        status = status == PCSLOT_OK ? outcome : status;
    }
    if (count)
        *count = pcs_patches_count();
    ReleaseSRWLockExclusive(&lock);
    for (size_t i = 0; i < modules.count; i++)
        if (modules.each[i])
            FreeLibrary(modules.each[i]);
    free(modules.each);
    return status;
}

/* Start-up of the backend, and the dynamic loader's locking interfaces. */
#include "posix.h"

#include <dlfcn.h>

#define COPY_NOTE_TYPE 1

void pcs_os_init(void)
{
    pcs_startup_init();
    pcs_thread_init();
    /* Hooks, other copies and the key's destructor all point into this module. A reference would
     * not do: some hosts call dlclose until a plug-in is gone. */
    struct pcs_module self;
    if (pcs_os_module_find((uintptr_t)pcs_os_init, &self) && !self.permanent)
        pcs_open_library(self.name, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
}

void *pcs_find_symbol(void *handle, const char *name)
{
    void *symbol = dlsym(handle, name);
    if (!symbol)
        dlerror();
    return symbol;
}

void *pcs_open_library(const char *name, int flags)
{
    void *(*open_library)(const char *, int) =
        (void *(*)(const char *, int))pcs_find_symbol(RTLD_DEFAULT, "dlopen");
    void *handle = open_library ? open_library(name, flags) : NULL;
    if (!handle)
        dlerror();
    return handle;
}

void *pcs_os_module_hold(const char *name)
{
    return pcs_open_library(name, RTLD_LAZY | RTLD_NOLOAD);
}

void pcs_os_module_drop(void *held)
{
    dlclose(held);
}

/* The note's descriptor is the distance from itself to the copy's table. */
static bool visit_copy(const struct pcs_module *module, void *tls, void *data)
{
    (void)tls;
    bool (**visit)(void *) = data;
    struct pcs_span note;
    int32_t distance;
    if (!pcs_elf_note(module, "pcslot", COPY_NOTE_TYPE, &note) ||
        note.end - note.start != sizeof distance)
        return false;
    memcpy(&distance, note.start, sizeof distance);
    return (*visit)((void *)(note.start + distance));
}

bool pcs_os_each_copy(bool (*visit)(void *copy))
{
    return pcs_os_each_module(visit_copy, &visit);
}

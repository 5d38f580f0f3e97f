/* Keeps a plug-in that contains the static library loaded, as -z nodelete does the shared one. */
#include "../private.h"

#include <dlfcn.h>
#include <sys/auxv.h>

pcslot_status pcs_mcount_stay_loaded(void)
{
    static _Atomic bool stays;
    Dl_info own;
    Dl_info program;
    if (stays || !dladdr((void *)&stays, &own) ||
        (dladdr((void *)getauxval(AT_PHDR), &program) && program.dli_fbase == own.dli_fbase))
        return PCSLOT_OK;
    /* A reference to dlopen would make static links warn. */
    void *(*open_library)(const char *, int) =
        (void *(*)(const char *, int))dlsym(RTLD_DEFAULT, "dlopen");
    if (!open_library || !open_library(own.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE)) {
        dlerror();
        return PCSLOT_ERR_SYSTEM;
    }
    stays = true;
    return PCSLOT_OK;
}

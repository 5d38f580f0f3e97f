/* Prints what slots of tracers 1 and 2 resolve to: at the start, after loading the libraries that
 * are named, after a refresh, and after the second tracer's resolver is removed. */
#include "check.h"

#include <dlfcn.h>

static void show(void)
{
    uintptr_t slots[] = {1, 2};
    printf("%d,%d ", (int)*pcslot_resolve(&slots[0]), (int)*pcslot_resolve(&slots[1]));
}

int main(int argc, char **argv)
{
    void *libraries[4];
    show();
    for (int i = 1; i < argc; i++)
        CHECK((libraries[i] = dlopen(argv[i], RTLD_NOW | RTLD_LOCAL)));
    show();
    for (int again = 0; again < 2 * PCSLOT_MAX_RESOLVERS; again++)
        CHECK_STATUS(pcslot_resolver_refresh(), argc > 2 ? PCSLOT_ERR_INVALID : PCSLOT_OK);
    for (int i = 1; i < argc; i++)
        dlclose(libraries[i]);
    show();
    pcslot_resolver_remove(pcslot_resolver_find("tracer2.so"));
    show();
    for (int i = 1; i < argc; i++)
        CHECK(!dlopen(argv[i], RTLD_NOW | RTLD_NOLOAD));
    return 0;
}

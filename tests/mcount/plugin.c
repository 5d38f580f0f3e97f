/* A tracer that unload.c loads and unloads. Its callbacks call the host's `data`. */
#include <pcslot/mcount.h>

static int on_entry(pcslot_mcount_entry *entry, void *data)
{
    (void)entry;
    ((void (*)(int))data)(0);
    return 1;
}

static void on_return(pcslot_return *ret, void *data)
{
    (void)ret;
    ((void (*)(int))data)(1);
    __asm__ volatile(""); /* the call comes back here */
}

const pcslot_mcount_tracer plugin_tracer = {sizeof plugin_tracer, on_entry, on_return, NULL, 0, 0};

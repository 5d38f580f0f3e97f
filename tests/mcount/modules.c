/* Patchable modules come and go. The script has built first.so, second.so and odd.so. */
#include "counter.h"

#include <dlfcn.h>

static void *module;
static long (*its_fib)(long);

static void load(const char *path)
{
    if (module)
        CHECK(dlclose(module) == 0);
    module = dlopen(path, RTLD_NOW);
    CHECK(module);
    its_fib = (long (*)(long))dlsym(module, "fib");
}

int main(void)
{
    size_t count;
    attach_counter(0);
    /* More often than there are places for thunks. */
    for (int i = 0; i < 60; i++) {
        load(i % 3 ? "./first.so" : "./second.so");
        CHECK_OK(pcslot_mcount_patch(&count));
        CHECK(count >= 7 && count <= 8 && its_fib(1) == 1 && counted(0, 0));
        CHECK_OK(pcslot_mcount_switch((uintptr_t)its_fib, 1));
        CHECK(its_fib(10) == 55 && counted(FIB_10_CALLS, FIB_10_CALLS));
    }
    load("./odd.so");
    CHECK_STATUS(pcslot_mcount_patch(&count), PCSLOT_ERR_UNSUPPORTED);
    CHECK(count == 0 && its_fib(10) == 55);
    load("./first.so");
    CHECK(rename("second.so", "first.so") == 0);
    CHECK_STATUS(pcslot_mcount_patch(&count), PCSLOT_ERR_IO);
    CHECK(remove("first.so") == 0);
    CHECK_STATUS(pcslot_mcount_patch(&count), PCSLOT_ERR_IO);
    CHECK(count == 0 && its_fib(10) == 55);
    puts("ok");
}

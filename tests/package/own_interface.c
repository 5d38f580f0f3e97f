/* A library with a GDB JIT interface of its own, as V8 and LLVM have. */
#include "check.h"

#include <dlfcn.h>

int __jit_debug_descriptor[6] = {1};
void __jit_debug_register_code(void);

void __jit_debug_register_code(void)
{
}

static void *module_of(const void *address)
{
    Dl_info info;
    CHECK(dladdr(address, &info));
    return info.dli_fbase;
}

__attribute__((constructor)) static void report(void)
{
    void *self = module_of((const void *)report);
    CHECK(module_of(__jit_debug_descriptor) == self);
    CHECK(module_of((const void *)__jit_debug_register_code) == self);
    puts("its own");
}

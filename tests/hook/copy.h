/* The functions of whichever copy of the library a module is linked with. */
#ifndef TESTS_HOOK_COPY_H
#define TESTS_HOOK_COPY_H

#include <pcslot.h>

/* clang-format off */
#define EACH_FUNCTION(X)                                                           \
    X(hook_return) X(unhook_slot) X(resolve) X(is_trampoline) X(resolver_add)      \
    X(resolver_remove) X(code_add) X(code_remove) X(relocate)
/* clang-format on */

#define MEMBER(name) __typeof__(pcslot_##name) *(name);
#define ADDRESS(name) pcslot_##name,

struct copy {
    EACH_FUNCTION(MEMBER)
};

#endif

/* Finds the host's unwinder, which the library does not link: that could change which one throws
 * the host's exceptions. */
#include "posix.h"

#include <dlfcn.h>

/* In a static program, weak references are the only way to reach it. */
#define WEAK(name) __asm__(name) __attribute__((weak))
extern void register_frame(void *, struct pcs_frame_note *) WEAK("__register_frame_info");
extern void *deregister_frame(void *) WEAK("__deregister_frame_info");
extern void unwind_set_register(void *, int, uintptr_t) WEAK("_Unwind_SetGR");
extern void unwind_set_pc(void *, uintptr_t) WEAK("_Unwind_SetIP");
extern void unwind_resume(void *) WEAK("_Unwind_Resume");

static void *open_libgcc(void)
{
    return pcs_open_library("libgcc_s.so.1", RTLD_NOW | RTLD_LOCAL);
}

static bool same_module(uintptr_t a, uintptr_t b)
{
    struct pcs_module module;
    return pcs_os_module_find(a, &module) && b >= module.start && b < module.end;
}

bool pcs_os_frame_registrar(struct pcs_frame_registrar *registrar)
{
    *registrar = (struct pcs_frame_registrar){register_frame, deregister_frame};
    if (!registrar->add || !registrar->remove) {
        /* A C program. C++ code that it loads later will use this same library. */
        void *libgcc = open_libgcc();
        if (!libgcc)
            return false;
        registrar->add =
            (__typeof__(registrar->add))pcs_find_symbol(libgcc, "__register_frame_info");
        registrar->remove = (void *(*)(void *))pcs_find_symbol(libgcc, "__deregister_frame_info");
    }
    if (!registrar->add || !registrar->remove)
        return false;
    if (same_module((uintptr_t)registrar->add, (uintptr_t)pcs_os_frame_registrar))
        return true;
    /* If another library has displaced libgcc's unwinder, it will not look at what we register. */
    void *unwinder = pcs_find_symbol(RTLD_DEFAULT, "_Unwind_Find_FDE");
    void *reader = pcs_find_symbol(RTLD_DEFAULT, "_Unwind_GetLanguageSpecificData");
    return !reader || same_module((uintptr_t)unwinder, (uintptr_t)reader);
}

struct unwinder {
    void (*set_register)(void *context, int number, uintptr_t value);
    void (*set_pc)(void *context, uintptr_t pc);
    void (*resume)(void *exception);
};

static bool exported_by(uintptr_t address, struct unwinder *unwinder)
{
    struct pcs_module m;
    if (!pcs_os_module_find(address, &m))
        return false;
    unwinder->set_register =
        (void (*)(void *, int, uintptr_t))pcs_os_module_symbol(&m, "_Unwind_SetGR");
    unwinder->set_pc = (void (*)(void *, uintptr_t))pcs_os_module_symbol(&m, "_Unwind_SetIP");
    unwinder->resume = (void (*)(void *))pcs_os_module_symbol(&m, "_Unwind_Resume");
    return unwinder->set_register && unwinder->set_pc && unwinder->resume;
}

static bool linked_beside(uintptr_t address, struct unwinder *unwinder)
{
    *unwinder = (struct unwinder){unwind_set_register, unwind_set_pc, unwind_resume};
    return unwinder->set_register && unwinder->set_pc && unwinder->resume &&
           same_module(address, (uintptr_t)unwinder->set_pc);
}

static int stop_at_once(void *context, void *data)
{
    (void)context;
    (void)data;
    return 1;
}

/* A program built with -static-libgcc hides its unwinder. The shared libgcc understands the same
 * contexts, but aborts unless it has unwound something itself before. */
static bool from_shared_libgcc(struct unwinder *unwinder)
{
    static _Atomic uintptr_t primed;
    if (!primed) {
        void *libgcc = open_libgcc();
        int (*trace)(int (*)(void *, void *), void *) =
            libgcc ? (int (*)(int (*)(void *, void *), void *))pcs_find_symbol(libgcc,
                                                                               "_Unwind_Backtrace")
                   : NULL;
        if (!trace)
            return false;
        trace(stop_at_once, NULL);
        primed = (uintptr_t)trace;
    }
    return exported_by(primed, unwinder);
}

/* A process can have several unwinders, with contexts that do not mix: glibc cancels threads with
 * libgcc's even if libunwind throws the exceptions. So use the one that is calling. */
bool pcs_os_send_unwinder(uintptr_t caller, void *context, void *exception, const void *pad)
{
    struct unwinder unwinder;
    if (!exported_by(caller, &unwinder) && !linked_beside(caller, &unwinder) &&
        !from_shared_libgcc(&unwinder))
        return false;
    unwinder.set_register(context, __builtin_eh_return_data_regno(0), (uintptr_t)exception);
    unwinder.set_register(context, __builtin_eh_return_data_regno(1), (uintptr_t)unwinder.resume);
    unwinder.set_pc(context, (uintptr_t)pad);
    return true;
}

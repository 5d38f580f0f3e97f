/* DLLs that come and go, copies of the library, and walks of threads that hold the system's locks.
 */
#include "portable/reports.h"

#include <stdatomic.h>

typedef void (*procedure)(void);

static procedure find(HMODULE module, const char *name)
{
    procedure found = (procedure)GetProcAddress(module, name);
    CHECK(module && found);
    return found;
}

static uintptr_t plugin_pc;
static size_t plugin_frame;

static NOINLINE void measure_caller(void)
{
    pcslot_iter iter;
    const pcslot_frame *frame;
    CHECK_OK(pcslot_iter_init(&iter, NULL));
    CHECK_OK(pcslot_iter_next(&iter, &frame));
    CHECK_OK(pcslot_iter_next(&iter, &frame));
    plugin_pc = frame->pc;
    plugin_frame = frame->caller_sp - frame->sp;
    CHECK_STATUS(run_out(&iter), PCSLOT_END);
}

/* The two have the same return address, with frames of different sizes. */
static void test_reloading(const char *small, const char *large)
{
    for (int round = 0; round < 6; round++) {
        HMODULE module = LoadLibraryA(round % 2 ? large : small);
        uintptr_t earlier = plugin_pc;
        for (int warm = 0; warm < 2; warm++) {
            ((void (*)(procedure))find(module, "call_through"))(measure_caller);
            CHECK(plugin_frame == (round % 2 ? 128 : 48) && (!round || plugin_pc == earlier));
        }
        CHECK(FreeLibrary(module));
        pcslot_iter iter;
        CONTEXT context = {.Rip = plugin_pc, .Rsp = (uintptr_t)&iter};
        CHECK_OK(pcslot_iter_init_context(&iter, &context, NULL));
        CHECK_STATUS(run_out(&iter), PCSLOT_ERR_UNKNOWN_CODE);
    }
}

static void test_exported_resolver(void)
{
    HMODULE module = LoadLibraryA("tracer.dll");
    CHECK(module && !pcslot_resolver_find("plugin"));
    CHECK_OK(pcslot_resolver_refresh());
    CHECK(FreeLibrary(module) && GetModuleHandleA("tracer.dll"));
    CHECK_OK(pcslot_resolver_remove(pcslot_resolver_find("plugin")));
    CHECK(!GetModuleHandleA("tracer.dll"));
}

static NOINLINE void hooked_by(HMODULE copy)
{
    CHECK_OK(((int (*)(uintptr_t *, pcslot_return_fn))find(copy, "hook_from_copy"))(OWN_SLOT(),
                                                                                    count_report));
    CHECK(count_hooked() == 1 && pcslot_is_trampoline(*OWN_SLOT()));
    NO_TAIL_CALL();
}

static void test_copy(const char *name, size_t offset)
{
    HMODULE copy = LoadLibraryA(name);
    hooked_by(copy);
    CHECK(reported(PCSLOT_RETURNED, 1));
    add_scrap(&calling, offset);
    CHECK_OK(((pcslot_status(*)(uintptr_t))find(copy, "find_from_copy"))(code_place(offset)));
    CHECK(FreeLibrary(copy));
}

/* ---- A thread that is stopped inside the loader, with the heap locked ---- */

static atomic_int holding, finish;

PCSLOT_EXPORT void in_loader(void)
{
    if (holding != 1)
        return;
    CHECK(HeapLock(GetProcessHeap()));
    holding = 2;
    while (!finish)
        continue;
    HeapUnlock(GetProcessHeap());
}

static void load(void *data)
{
    CHECK_OK(pcslot_thread_attach(NULL, data));
    holding = 1;
    CHECK(LoadLibraryA("small.dll"));
}

/* It comes first, so that every rule and every table is made while the locks are held. */
static void test_locks(void)
{
    struct thread thread;
    pcslot_world *world;
    pcslot_stop_options options = {.size = sizeof options, .flags = PCSLOT_STOP_BY_SIGNAL};
    CHECK_OK(pcslot_world_stop(&options, &world, NULL));
    CHECK_OK(pcslot_world_resume(world));
    start_thread(&thread, load, NULL);
    while (holding != 2)
        sleep_ms(1);
    CHECK_OK(pcslot_world_stop(&options, &world, NULL));
    pcslot_iter iter;
    const pcslot_frame *frame;
    pcslot_hook hook = {.size = sizeof hook, .on_return = count_report};
    CHECK_OK(pcslot_world_iter(world, 0, &iter, 0));
    CHECK_OK(pcslot_iter_next(&iter, &frame));
    CHECK_OK(pcslot_hook_frame(frame, &hook));
    CHECK_STATUS(run_out(&iter), PCSLOT_END);
    below_hooks(1, measure_caller);
    CHECK_OK(pcslot_world_resume(world));
    finish = 1;
    join_thread(&thread);
    CHECK(reported(PCSLOT_RETURNED, 2) && FreeLibrary(GetModuleHandleA("small.dll")));
}

int main(void)
{
    test_locks();
    test_reloading("small.dll", "large.dll");
    test_reloading("small-signed.dll", "large-signed.dll");
    test_exported_resolver();
    test_copy("static-copy.dll", 0);
    test_copy("shared-copy.dll", 64);
    CHECK_STATUS(pcslot_stop_signal_set(2), PCSLOT_ERR_UNSUPPORTED);
    return 0;
}

/* The library arrives in a DLL when another thread is running already, and that DLL is freed again.
 */
#include "portable/system.h"

typedef int (*hook_fn)(uintptr_t *slot, pcslot_return_fn on_return);

static volatile hook_fn hook;
static int returns;

static void count(pcslot_return *ret, void *data)
{
    (void)data;
    returns += ret->reason == PCSLOT_RETURNED;
}

static NOINLINE void hooked(void)
{
    CHECK(hook((uintptr_t *)__builtin_dwarf_cfa() - 1, count) == 0);
    NO_TAIL_CALL();
}

static void wait_and_hook(void *data)
{
    SetEvent(data);
    while (!hook)
        sleep_ms(1);
    hooked();
}

int main(int argc, char **argv)
{
    struct thread thread;
    HANDLE started = CreateEventW(NULL, FALSE, FALSE, NULL);
    start_thread(&thread, wait_and_hook, started);
    CHECK(argc == 2 && WaitForSingleObject(started, INFINITE) == WAIT_OBJECT_0);
    HMODULE module = LoadLibraryA(argv[1]);
    hook_fn found = (hook_fn)(void (*)(void))GetProcAddress(module, "hook_from_copy");
    CHECK(found && FreeLibrary(module));
    hook = found;
    join_thread(&thread);
    hooked();
    CHECK(returns == 2);
    return 0;
}

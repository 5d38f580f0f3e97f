/* Patching on Windows: beside running code, with no page writable and executable, and in modules
 * that come and go. The arguments are DLLs of traced.c. */
#include "counter.h"
#include "windows/stepping.h"

#include <stdatomic.h>

typedef BOOL WINAPI protect_fn(void *start, SIZE_T size, DWORD protection, DWORD *before);

static protect_fn *real_protect;
static volatile int writable_and_executable, openings, runs;
static volatile bool running;

/* Every other time that a page has been made writable, it runs the code there. The page may be the
 * one with the rest of this file. */
static __attribute__((section(".apart"))) BOOL WINAPI watch_protect(void *start, SIZE_T size,
                                                                    DWORD protection, DWORD *before)
{
    writable_and_executable += !!(protection & (PAGE_EXECUTE_READWRITE | PAGE_EXECUTE_WRITECOPY));
    BOOL done = real_protect(start, size, protection, before);
    if (running && protection == PAGE_READWRITE && openings++ % 2 == 0)
        runs += digits(1, 2, 3, 4, 5, 6, 7, 8, 9) == 123456789;
    return done;
}

/* In a static link, the library is part of the program. */
static void watch_library(void)
{
    char *module = (char *)GetModuleHandleA("libpcslot-mcount-0.dll");
    module = module ? module : (char *)GetModuleHandleA(NULL);
    const IMAGE_NT_HEADERS *headers = (void *)(module + ((IMAGE_DOS_HEADER *)module)->e_lfanew);
    IMAGE_DATA_DIRECTORY table = headers->OptionalHeader.DataDirectory[IMAGE_DIRECTORY_ENTRY_IAT];
    protect_fn **imports = (void *)(module + table.VirtualAddress);
    DWORD before;
    real_protect = VirtualProtect;
    CHECK(VirtualProtect(imports, table.Size, PAGE_READWRITE, &before));
    for (size_t i = 0; i < table.Size / sizeof *imports; i++)
        imports[i] = imports[i] == real_protect ? watch_protect : imports[i];
}

static atomic_int rounds;
static atomic_bool stop;

static void spin(void *unused)
{
    (void)unused;
    for (; !stop; rounds++)
        CHECK(fib(10) == 55);
}

static void patch_beside_thread(void)
{
    struct thread thread;
    start_thread(&thread, spin, NULL);
    while (!rounds)
        Sleep(0);
    trace_everything(0);
    for (int then = rounds; rounds < then + 2;)
        Sleep(0);
    stop = true;
    join_thread(&thread);
    CHECK(counter.entries >= FIB_10_CALLS && counted(counter.entries, counter.entries));
}

static void patch_under_faults(void)
{
    running = true;
    trace_everything(0);
    running = false;
    CHECK(runs >= 7 && runs >= openings / 2 && fib(10) == 55 &&
          counted(FIB_10_CALLS, FIB_10_CALLS));
}

static int steps;
static uintptr_t *outer_slot;

static void walk_to_the_end(CONTEXT *context)
{
    pcslot_iter iter;
    const pcslot_frame *frame;
    CHECK_OK(pcslot_iter_init_context(&iter, context, NULL));
    do
        CHECK_OK(pcslot_iter_next(&iter, &frame));
    while (frame->return_slot != outer_slot);
    CHECK_STATUS(run_out(&iter), PCSLOT_END);
    steps++;
}

static void call_plain(void)
{
    CHECK(plain(one) == 2);
}

static NOINLINE void test_each_instruction(void)
{
    outer_slot = OWN_SLOT();
    for (int i = 0; i < 2; i++)
        step_through(call_plain, walk_to_the_end);
    CHECK(steps > 400 && counted(2, 2));
}

static void test_module(const char *name)
{
    size_t before;
    size_t count;
    CHECK_OK(pcslot_mcount_patch(&before));
    HMODULE module = LoadLibraryA(name);
    CHECK(module);
    long (*its_fib)(long) = (long (*)(long))(void *)GetProcAddress(module, "fib");
    CHECK_OK(pcslot_mcount_patch(&count));
    CHECK(count >= before + 7 && its_fib(1) == 1 && counted(0, 0));
    CHECK_OK(pcslot_mcount_switch((uintptr_t)its_fib, 1));
    CHECK(its_fib(10) == 55 && counted(FIB_10_CALLS, FIB_10_CALLS));
    CHECK(FreeLibrary(module) && !GetModuleHandleA(name));
}

static atomic_bool held, released;

static int hold(pcslot_mcount_entry *entry)
{
    (void)entry;
    for (held = true; !released;)
        Sleep(1);
    return 0;
}

static void call_once(void *unused)
{
    (void)unused;
    CHECK(fib(1) == 1);
}

/* More threads than fit into the first row of seats, and then one that stays in a callback. */
static void test_detaching(void)
{
    struct thread thread;
    for (int i = 0; i < 70; i++) {
        start_thread(&thread, call_once, NULL);
        join_thread(&thread);
    }
    CHECK(counted(70, 70));
    counter.at_entry = hold;
    start_thread(&thread, call_once, NULL);
    while (!held)
        Sleep(1);
    CHECK_STATUS(pcslot_mcount_detach(1), PCSLOT_ERR_TIMEOUT);
    released = true;
    CHECK_OK(pcslot_mcount_detach(PCSLOT_FOREVER));
    join_thread(&thread);
}

int main(int argc, char **argv)
{
    watch_library();
    if (argc == 1)
        patch_beside_thread();
    else
        patch_under_faults();
    test_each_instruction();
    /* More often than there are places for thunks. */
    for (int i = 0; argc > 1 && i < 50; i++)
        test_module(argv[1 + i % (argc - 1)]);
    test_detaching();
    CHECK(!writable_and_executable);
    puts("ok");
}

/* Sampled walks that touch guard pages and unmapped memory, on two threads at once. */
#include "portable/system.h"

#define PAGE ((size_t)4096)
#define OWN_CODE 0xe0000042

static const pcslot_walk_options sampled = {.size = sizeof sampled, .flags = PCSLOT_WALK_SAMPLED};
static uintptr_t in_body;

/* Two good frames, the second of which has its frame pointer at `bad`. */
static pcslot_status walk_into(uintptr_t *stack, char *bad, size_t *count)
{
    stack[2] = (uintptr_t)bad;
    stack[3] = in_body;
    CONTEXT context = {.Rip = in_body, .Rsp = (uintptr_t)stack, .Rbp = (uintptr_t)&stack[2]};
    pcslot_iter iter;
    const pcslot_frame *frame;
    uintptr_t pcs[8];
    SetLastError(1234);
    CHECK_OK(pcslot_iter_init_context(&iter, &context, &sampled));
    pcslot_status status = pcslot_iter_pcs(&iter, pcs, COUNT(pcs), count);
    CHECK_STATUS(pcslot_iter_next(&iter, &frame), status);
    CHECK_OK(pcslot_iter_init_context(&iter, &context, &sampled));
    CHECK_STATUS(run_out(&iter), status);
    CHECK(GetLastError() == 1234);
    return status;
}

static DWORD protection_at(const void *address)
{
    MEMORY_BASIC_INFORMATION region;
    CHECK(VirtualQuery(address, &region, sizeof region));
    return region.Protect;
}

static void test_pages(void *data)
{
    static const DWORD protections[] = {PAGE_READWRITE, PAGE_READONLY, PAGE_EXECUTE_READ};
    char *pages = VirtualAlloc(NULL, 4 * PAGE, MEM_RESERVE, PAGE_NOACCESS);
    char *guard = pages + 2 * PAGE;
    size_t count;
    DWORD earlier;
    (void)data;
    CHECK(VirtualAlloc(pages, 3 * PAGE, MEM_COMMIT, PAGE_READWRITE));
    for (size_t round = 0; round < 300; round++) {
        DWORD protection = protections[round % COUNT(protections)] | PAGE_GUARD;
        CHECK(VirtualProtect(guard, PAGE, protection, &earlier));
        CHECK_STATUS(walk_into((uintptr_t *)pages, guard + 64, &count), PCSLOT_ERR_GUARD_PAGE);
        CHECK(count == 0 && protection_at(guard) == protection);
        CHECK(protection_at(guard - 1) == PAGE_READWRITE);
        CHECK_STATUS(walk_into((uintptr_t *)pages, guard + PAGE, &count), PCSLOT_ERR_FAULT);
        CHECK(count == 2);
    }
    /* A precise walk asks first. */
    CONTEXT context = {.Rip = in_body, .Rsp = (uintptr_t)pages, .Rbp = (uintptr_t)guard};
    pcslot_iter iter;
    CHECK_OK(pcslot_iter_init_context(&iter, &context, NULL));
    CHECK_STATUS(run_out(&iter), PCSLOT_ERR_BAD_FRAME);
    CHECK(protection_at(guard) & PAGE_GUARD);
}

/* ---- The guard page of another thread's stack ---- */

static HANDLE resume;
static char *volatile stack_guard;

/* Wine commits whole stacks. So the thread moves the guard up, to where Windows would have it. */
static void keep_guard(void *data)
{
    char here;
    DWORD earlier;
    char *guard = (char *)((uintptr_t)&here & -PAGE) - 16 * PAGE;
    (void)data;
    CHECK(VirtualAlloc(guard, PAGE, MEM_COMMIT, PAGE_READWRITE));
    CHECK(VirtualProtect(guard, PAGE, PAGE_READWRITE | PAGE_GUARD, &earlier));
    stack_guard = guard;
    WaitForSingleObject(resume, INFINITE);
    CHECK(protection_at(guard) == (PAGE_READWRITE | PAGE_GUARD));
    for (volatile char *at = guard + 15 * PAGE; at > guard - 4 * PAGE; at -= PAGE)
        *at = 1;
    CHECK(protection_at(guard) == PAGE_READWRITE);
}

static void test_stack_guard(void)
{
    struct thread thread;
    resume = CreateEventW(NULL, FALSE, FALSE, NULL);
    start_thread(&thread, keep_guard, NULL);
    while (!stack_guard)
        sleep_ms(1);
    CONTEXT context = {
        .Rip = in_body, .Rsp = (uintptr_t)stack_guard, .Rbp = (uintptr_t)stack_guard};
    pcslot_iter iter;
    CHECK_OK(pcslot_iter_init_context(&iter, &context, &sampled));
    CHECK_STATUS(run_out(&iter), PCSLOT_ERR_GUARD_PAGE);
    SetEvent(resume);
    join_thread(&thread);
}

/* ---- Exceptions that are not the walk's ---- */

static int claimed, unclaimed, unhandled;
static char *forbidden;

static LONG WINAPI ask_first(EXCEPTION_POINTERS *exception)
{
    ++*(pcslot_fault_handle(exception->ExceptionRecord, exception->ContextRecord) ? &claimed
                                                                                  : &unclaimed);
    return EXCEPTION_CONTINUE_SEARCH;
}

static LONG WINAPI last_resort(EXCEPTION_POINTERS *exception)
{
    DWORD earlier;
    unhandled++;
    if (exception->ExceptionRecord->ExceptionCode != OWN_CODE)
        CHECK(VirtualProtect(forbidden, 1, PAGE_READWRITE, &earlier));
    return EXCEPTION_CONTINUE_EXECUTION;
}

static pcslot_status raising_step(const pcslot_frame *frame, pcslot_step *step, void *data)
{
    (void)frame;
    (void)step;
    RaiseException(OWN_CODE, 0, 2, (const ULONG_PTR[]){0, 0});
    return *(volatile pcslot_status *)data;
}

static int faulting_map(uintptr_t address, pcslot_code_info *info, void *data)
{
    (void)address;
    (void)info;
    return *(volatile char *)data;
}

static void test_others(void)
{
    pcslot_iter iter;
    forbidden = VirtualAlloc(NULL, 1, MEM_RESERVE | MEM_COMMIT, PAGE_NOACCESS);
    AddVectoredExceptionHandler(1, ask_first);
    SetUnhandledExceptionFilter(last_resort);
    add_code("\x90", 1, 256,
             &(pcslot_layout_desc){
                 .kind = PCSLOT_LAYOUT_CALLBACK, .step = raising_step, .step_data = forbidden});
    CONTEXT context = {.Rip = code_place(256), .Rsp = (uintptr_t)&iter};
    CHECK_OK(pcslot_iter_init_context(&iter, &context, &sampled));
    CHECK_STATUS(run_out(&iter), PCSLOT_ERR_FAULT);
    CHECK(claimed == 1 && unclaimed == 1 && unhandled == 1);

    CHECK_OK(pcslot_code_map_add(faulting_map, forbidden, NULL));
    context.Rip = code_place(512);
    CHECK_OK(pcslot_iter_init_context(&iter, &context, &sampled));
    CHECK_STATUS(run_out(&iter), PCSLOT_ERR_UNKNOWN_CODE);
    CHECK(claimed == 1 && unclaimed == 2 && unhandled == 2);
}

/* Any pc of a module, with a stack of more such pcs and of addresses around an unreadable page. */
static void test_garbage(void)
{
    const uintptr_t ntdll = (uintptr_t)GetModuleHandleW(L"ntdll.dll");
    uintptr_t *stack = VirtualAlloc(NULL, 2 * PAGE, MEM_RESERVE, PAGE_NOACCESS);
    CHECK(VirtualAlloc(stack, PAGE, MEM_COMMIT, PAGE_READWRITE));
    uint64_t random = 1;
    int faults = 0;
    for (int round = 0; round < 3000; round++) {
        for (size_t i = 0; i < PAGE / sizeof *stack; i++) {
            random = random * 6364136223846793005u + 1442695040888963407u;
            stack[i] = random >> 63 ? ntdll + (random >> 32) % 0x70000
                                    : (uintptr_t)(stack + (random >> 32) % 1024);
        }
        CONTEXT context = {.Rip = stack[0], .Rsp = (uintptr_t)&stack[500], .Rbp = stack[1]};
        pcslot_iter iter;
        CHECK_OK(pcslot_iter_init_context(&iter, &context, &sampled));
        faults += run_out(&iter) == PCSLOT_ERR_FAULT;
    }
    CHECK(faults > 100);
}

int main(void)
{
    struct thread other;
    in_body = (uintptr_t)entry_of(add_scrap(&calling, 0)) + 10;
    start_thread(&other, test_pages, NULL);
    test_pages(NULL);
    join_thread(&other);
    test_stack_guard();
    test_garbage();
    test_others();
    return 0;
}

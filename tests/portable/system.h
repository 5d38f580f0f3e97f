/* What portable tests need from the system: threads, fibers, and a scrap of generated code. */
#ifndef TESTS_SYSTEM_H
#define TESTS_SYSTEM_H

#include "check.h"

#include <string.h>

#define CODE_SPACE ((size_t)1 << 20)
#define FIBER_STACK ((size_t)256 << 10)

struct thread;
struct fiber;

#ifdef _WIN32
#define WIN32_LEAN_AND_MEAN
#include <windows.h>

/* gcc takes an empty statement for the instruction that must come between a call and an epilogue.
 * Without one, the system skips the function's exception handler. */
#undef NO_TAIL_CALL
#define NO_TAIL_CALL() __asm__ volatile("nop" ::: "memory")

typedef HANDLE system_thread;
typedef void *system_fiber;
#else
#include <pthread.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

typedef pthread_t system_thread;
typedef ucontext_t system_fiber;
#endif

struct thread {
    void (*function)(void *data);
    void *data;
    system_thread handle;
};

struct fiber {
    system_fiber handle;
};

#ifdef _WIN32
static inline DWORD WINAPI thread_main(void *thread)
{
    ((struct thread *)thread)->function(((struct thread *)thread)->data);
    return 0;
}

static inline void launch(struct thread *thread)
{
    thread->handle = CreateThread(NULL, 0, thread_main, thread, 0, NULL);
    CHECK(thread->handle);
}

static inline void join_thread(struct thread *thread)
{
    CHECK(WaitForSingleObject(thread->handle, INFINITE) == WAIT_OBJECT_0);
    CloseHandle(thread->handle);
}

static inline void sleep_ms(unsigned ms)
{
    Sleep(ms);
}

/* The function must not return. */
static inline void make_fiber(struct fiber *fiber, void (*function)(void))
{
    fiber->handle = CreateFiberEx(0, FIBER_STACK, 0, (LPFIBER_START_ROUTINE)function, NULL);
    CHECK(fiber->handle);
}

static inline void switch_fiber(struct fiber *from, struct fiber *to)
{
    if (!from->handle)
        from->handle = ConvertThreadToFiber(NULL);
    SwitchToFiber(to->handle);
}

static inline void *map_code(void)
{
    return VirtualAlloc(NULL, CODE_SPACE, MEM_RESERVE | MEM_COMMIT, PAGE_EXECUTE_READWRITE);
}
#else
static inline void *thread_main(void *thread)
{
    ((struct thread *)thread)->function(((struct thread *)thread)->data);
    return NULL;
}

static inline void launch(struct thread *thread)
{
    CHECK(pthread_create(&thread->handle, NULL, thread_main, thread) == 0);
}

static inline void join_thread(struct thread *thread)
{
    CHECK(pthread_join(thread->handle, NULL) == 0);
}

static inline void sleep_ms(unsigned ms)
{
    usleep(ms * 1000);
}

static inline void make_fiber(struct fiber *fiber, void (*function)(void))
{
    CHECK(getcontext(&fiber->handle) == 0);
    fiber->handle.uc_stack.ss_sp = malloc(FIBER_STACK);
    fiber->handle.uc_stack.ss_size = FIBER_STACK;
    makecontext(&fiber->handle, function, 0);
}

static inline void switch_fiber(struct fiber *from, struct fiber *to)
{
    CHECK(swapcontext(&from->handle, &to->handle) == 0);
}

static inline void *map_code(void)
{
    return mmap(NULL, CODE_SPACE, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS,
                -1, 0);
}
#endif

static inline void start_thread(struct thread *thread, void (*function)(void *data), void *data)
{
    thread->function = function;
    thread->data = data;
    launch(thread);
}

/* ---- Generated code, with a frame-pointer chain ---- */

typedef intptr_t (*callee_fn)(void *data);
typedef intptr_t (*scrap_fn)(void *data, callee_fn callee);

struct scrap {
    const char *bytes;
    size_t size;
    pcslot_edge edges[3];
};

/* `calling` gives callee(data) + 1. `spinning` waits until the int at `data` is not 0, and gives 7.
 */
#if defined(__aarch64__)
#define RESULT_NUMBER PCSLOT_AARCH64_X0
#define POISON_BYTE 0
#define SCRAP(body)                                                                 \
    {                                                                               \
        "\xfd\x7b\xbf\xa9\xfd\x03\x00\x91" body "\xfd\x7b\xc1\xa8\xc0\x03\x5f\xd6", \
            sizeof(body) + 15,                                                      \
        {                                                                           \
            {0, 4, 0, 0}, {4, 8, 16, 1u << PCSLOT_AARCH64_LR},                      \
                {sizeof(body) + 11, sizeof(body) + 15, 0, 0},                       \
        }                                                                           \
    }
static const struct scrap calling = SCRAP("\x20\x00\x3f\xd6\x00\x04\x00\x91");
static const struct scrap spinning = SCRAP("\x02\x00\x40\xb9\xe2\xff\xff\x34\xe0\x00\x80\xd2");
#else
#define RESULT_NUMBER PCSLOT_X86_64_RAX
#define POISON_BYTE 0xcc
/* push rbp; mov rbp, rsp; sub rsp, 32 ... leave; ret */
#define SCRAP(body)                                                                  \
    {                                                                                \
        "\x55\x48\x89\xe5\x48\x83\xec\x20" body "\xc9\xc3", sizeof(body) + 9,        \
        {                                                                            \
            {0, 1, 8, 0}, {1, 4, 16, 0}, {sizeof(body) + 8, sizeof(body) + 9, 8, 0}, \
        }                                                                            \
    }
#ifdef _WIN32
#define CALL_SECOND "\xff\xd2"
#define TEST_FIRST "\x83\x39\x00"
#else
#define CALL_SECOND "\xff\xd6"
#define TEST_FIRST "\x83\x3f\x00"
#endif
static const struct scrap calling = SCRAP(CALL_SECOND "\x48\xff\xc0");
static const struct scrap spinning = SCRAP(TEST_FIRST "\x74\xfb\xb8\x07\x00\x00\x00");
#endif

static inline uintptr_t code_place(size_t offset)
{
    static char *space;
    if (!space)
        space = (char *)map_code();
    return (uintptr_t)space + offset;
}

static inline void put_code(uintptr_t start, const void *bytes, size_t size)
{
    memcpy((void *)start, bytes, size);
    __builtin___clear_cache((char *)start, (char *)start + size);
}

/* Copies the bytes, and poisons the old ones. */
static inline void move_code(uintptr_t from, uintptr_t to, size_t size)
{
    char poison[256];
    memset(poison, POISON_BYTE, size);
    put_code(to, (const void *)from, size);
    put_code(from, poison, size);
}

static inline pcslot_code add_code(const void *bytes, size_t size, size_t offset,
                                   pcslot_layout_desc *desc)
{
    pcslot_layout *layout;
    pcslot_code code;
    desc->size = sizeof *desc;
    CHECK_OK(pcslot_layout_create(desc, &layout));
    pcslot_code_info info = {sizeof info, code_place(offset), size, "scrap", NULL, layout, 0};
    put_code(info.start, bytes, size);
    CHECK_OK(pcslot_code_add(&info, &code));
    pcslot_layout_release(layout);
    return code;
}

static inline pcslot_code add_scrap(const struct scrap *scrap, size_t offset)
{
    pcslot_layout_desc desc;
    memset(&desc, 0, sizeof desc);
    desc.flags = PCSLOT_LAYOUT_INTERRUPTIBLE;
    desc.edges = scrap->edges;
    desc.edge_count = COUNT(scrap->edges);
    return add_code(scrap->bytes, scrap->size, offset, &desc);
}

static inline scrap_fn entry_of(pcslot_code code)
{
    pcslot_code_info info = {sizeof info, 0, 0, NULL, NULL, NULL, 0};
    CHECK_OK(pcslot_code_get(code, &info));
    return (scrap_fn)info.start;
}

/* Runs a walk to whatever ends it. */
static inline pcslot_status run_out(pcslot_iter *iter)
{
    const pcslot_frame *frame;
    pcslot_status status;
    while ((status = pcslot_iter_next(iter, &frame)) == PCSLOT_OK)
        continue;
    return status;
}

#endif

/* A conservative scan finds a reference that only a callee-saved register holds. Where the ABI has
 * vector registers of that kind, compilers keep pointers there too. */
#include "portable/sample.h"

/* The mark is made in the register from two halves, so that no copy of it is in memory. */
#define HIGH 0x5ca10000u
#define LOW 0xfeedu

#if defined(__aarch64__)
#define FIRST "d8"
#define LAST "d15"
#define KIND "w"
#define MARK "orr x9, %1, %2, lsl 32\n\tfmov %d0, x9\n\tmov x9, 0"
#define SCRATCH "x9"
typedef double held;
#else
#ifdef _WIN32
#define FIRST "xmm6"
#define LAST "xmm15"
#define KIND "x"
#define PUT "movq %%rax, %0\n\tpslldq $8, %0"
typedef double held __attribute__((vector_size(16)));
#else
#define FIRST "rbx"
#define LAST "r15"
#define KIND "r"
#define PUT "mov %%rax, %0"
typedef uintptr_t held;
#endif
#define MARK "mov %2, %%rax\n\tshl $32, %%rax\n\tor %1, %%rax\n\t" PUT "\n\txor %%eax, %%eax"
#define SCRATCH "rax"
#endif

static volatile uint64_t serial; /* earlier marks may linger on the stack */

#define SET_MARK(name, number)                                               \
    __asm__ volatile(MARK                                                    \
                     : "=&" KIND(name)                                       \
                     : "r"((uint64_t)LOW), "r"(HIGH + 2 * serial + (number)) \
                     : SCRATCH, "cc")

#define HOLDING(statement)                                \
    do {                                                  \
        register held first __asm__(FIRST);               \
        register held last __asm__(LAST);                 \
        serial++;                                         \
        SET_MARK(first, 0);                               \
        SET_MARK(last, 1);                                \
        statement;                                        \
        __asm__ volatile("" : : KIND(first), KIND(last)); \
    } while (0)

__attribute__((no_sanitize("address"))) static void look(uintptr_t *low, uintptr_t *high,
                                                         void *found)
{
    for (; low < high; low++) {
        uint64_t number = (*low >> 32) - HIGH - 2 * serial;
        if ((uint32_t)*low == LOW && number < 2)
            *(unsigned *)found |= 1u << number;
    }
}

static void expect_marks(pcslot_iter *iter, void *data)
{
    (void)data;
    unsigned found = 0;
    CHECK_OK(pcslot_scan_conservative(iter, look, &found));
    CHECK(found == 3);
}

static pcslot_iter iter;

static NOINLINE void own_walks(void)
{
    HOLDING(CHECK_OK(pcslot_walk_here(NULL, expect_marks, NULL)));
    HOLDING(CHECK_OK(pcslot_iter_init(&iter, NULL)); expect_marks(&iter, NULL));
}

static void poll(void *data)
{
    struct worker *worker = data;
    CHECK_OK(pcslot_thread_attach(NULL, NULL));
    pcslot_thread self = own_thread();
    HOLDING(worker->id = self; while (!worker->finish) pcslot_safepoint());
}

static void block(void *data)
{
    struct worker *worker = data;
    pcslot_bracket bracket;
    CHECK_OK(pcslot_thread_attach(NULL, NULL));
    pcslot_thread self = own_thread();
    HOLDING(CHECK_OK(pcslot_native_enter(&bracket)); worker->id = self;
            while (!worker->finish) continue; CHECK_OK(pcslot_native_leave(&bracket)));
}

static void spin(void *data)
{
    struct worker *worker = data;
    CHECK_OK(pcslot_thread_attach(NULL, NULL));
    pcslot_thread self = own_thread();
    HOLDING(worker->id = self; while (!worker->finish) continue);
}

static void stopped_thread(void (*wait)(void *data), uint32_t flags)
{
    struct worker worker;
    pcslot_world *world;
    pcslot_stop_options options = {sizeof options, flags, PCSLOT_FOREVER, 0};
    start_worker(&worker, wait, NULL);
    CHECK_OK(pcslot_world_stop(&options, &world, NULL));
    CHECK_OK(pcslot_world_iter(world, 0, &iter, 0));
    expect_marks(&iter, NULL);
    CHECK_OK(pcslot_world_resume(world));
    finish_worker(&worker);
}

#ifdef _WIN32
static CONTEXT context;
#define CAPTURE() RtlCaptureContext(&context)
#else
static ucontext_t context;
#define CAPTURE() capture(&context)
/* The compiler keeps nothing in registers across a function that it knows to return twice. */
static int (*volatile capture)(ucontext_t *context) = getcontext;
#endif

static NOINLINE void saved_context(void)
{
    pcslot_walk_options options = {.size = sizeof options, .flags = PCSLOT_WALK_AT_CALL};
    HOLDING(CAPTURE(); CHECK_OK(pcslot_iter_init_context(&iter, &context, &options));
            expect_marks(&iter, NULL));
}

int main(void)
{
    own_walks();
    stopped_thread(poll, 0);
    stopped_thread(block, 0);
    stopped_thread(spin, PCSLOT_STOP_BY_SIGNAL);
    saved_context();
    return 0;
}

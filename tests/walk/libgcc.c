/* Walks from signals against libgcc's unwinder, frame for frame.
 *
 *   timer   at random instructions of a busy program
 *   step    at every instruction of one round, which takes in the PLT, the lazy binder and the vDSO
 *
 * A second argument says that the PLT has no unwind information. */
#include "step.h"

#include <alloca.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/time.h>
#include <time.h>
#include <unwind.h>

#define MAX_FRAMES 128
#define LOADER_SIZE 0x20000

struct trace {
    uintptr_t pcs[MAX_FRAMES];
    uintptr_t sps[MAX_FRAMES];
    int count;
};

static volatile sig_atomic_t walks, in_vdso, stubs;
static uintptr_t outermost;
static int bare_plt;

static _Unwind_Reason_Code note_frame(struct _Unwind_Context *context, void *data)
{
    struct trace *trace = data;
    CHECK(trace->count < MAX_FRAMES);
    trace->pcs[trace->count] = _Unwind_GetIP(context);
    trace->sps[trace->count] = _Unwind_GetCFA(context);
    trace->count += trace->pcs[trace->count] != 0;
    return _URC_NO_REASON;
}

/* On aarch64 the lazy binder's unwind information is wrong, and libgcc crashes on it. */
static bool is_in_loader(void **pcs, int count)
{
    for (int i = 0; i < count; i++)
        if (getauxval(AT_BASE) && (uintptr_t)pcs[i] - getauxval(AT_BASE) < LOADER_SIZE)
            return true;
    return false;
}

static NOINLINE bool compare(ucontext_t *context)
{
    struct trace theirs = {.count = 0};
    void *pcs[MAX_FRAMES];
    int count = pcslot_backtrace(pcs, MAX_FRAMES);
    if (HAS_LINK_REGISTER && is_in_loader(pcs, count)) {
        CHECK((uintptr_t)pcs[count - 1] == outermost);
        return true;
    }
    _Unwind_Backtrace(note_frame, &theirs);
    if (!outermost)
        outermost = theirs.pcs[theirs.count - 1];
    /* libgcc stops at a PLT stub that has no unwind information, and we go on. */
    bool in_bare_plt = bare_plt && theirs.count == STEPPER_FRAMES + 1;
    CHECK((count == theirs.count || in_bare_plt) && (uintptr_t)pcs[count - 1] == outermost);
    stubs += in_bare_plt;
    for (int i = 1; i < theirs.count; i++)
        CHECK((uintptr_t)pcs[i] == theirs.pcs[i]);

    if (HAS_LINK_REGISTER) /* there, libgcc gives the address of the signal's context instead */
        theirs.sps[STEPPER_FRAMES] = context_words(context)[CONTEXT_SP];
    pcslot_iter iter;
    const pcslot_frame *frame;
    CHECK_OK(pcslot_iter_init_context(&iter, context, NULL));
    for (int i = STEPPER_FRAMES; i < theirs.count; i++) {
        CHECK_OK(pcslot_iter_next(&iter, &frame));
        CHECK(frame->pc == theirs.pcs[i] && frame->sp == theirs.sps[i]);
    }
    for (int i = theirs.count; i < count; i++)
        CHECK_OK(pcslot_iter_next(&iter, &frame));
    CHECK_STATUS(pcslot_iter_next(&iter, &frame), PCSLOT_END);
    in_vdso += theirs.pcs[STEPPER_FRAMES] - getauxval(AT_SYSINFO_EHDR) < 0x2000;
    walks++;
    return true;
}

static void on_timer(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)info;
    compare(context);
    NO_TAIL_CALL();
}

static volatile size_t amount = 40;

static int by_value(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static NOINLINE long use_libc(void)
{
    const char *words[] = {"pear", "fig", "apple"};
    char text[32];
    struct timespec now;
    qsort((void *)words, COUNT(words), sizeof *words, by_value);
    clock_gettime(CLOCK_MONOTONIC, &now);
    return snprintf(text, sizeof text, "%s %zu", words[0], amount);
}

static NOINLINE long realigned(void)
{
    _Alignas(128) char aligned[128];
    __asm__ volatile("" : : "r"(aligned) : "memory");
    return use_libc() + 1;
}

static NOINLINE long work(int depth)
{
    char *bytes = alloca(amount);
    __asm__ volatile("" : : "r"(bytes) : "memory", OTHER_KEPT_NAME);
    return (depth ? work(depth - 1) : realigned()) + 1;
}

int main(int argc, char **argv)
{
    CHECK(argc >= 2);
    bare_plt = argc > 2;
    static char alternate[1 << 17];
    sigaltstack(&(stack_t){.ss_sp = alternate, .ss_size = sizeof alternate}, NULL);
    on_signal(SIGALRM, on_timer, SA_ONSTACK);
    step_with(compare);
    raise(SIGALRM); /* libgcc sets itself up under a lock */
    if (strcmp(argv[1], "step") == 0) {
        START_STEPPING();
        work(2);
        STOP_STEPPING();
        CHECK(walks > 1000 && !in_vdso == !getauxval(AT_SYSINFO_EHDR) && !stubs == !bare_plt);
    } else {
        setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, NULL);
        for (int round = 0; walks < 2000; round++)
            work(round % 20);
        setitimer(ITIMER_REAL, &(struct itimerval){{0, 0}, {0, 0}}, NULL);
    }
    puts("equal");
    return 0;
}

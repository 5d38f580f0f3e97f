/* What a hooked call costs, in time and in memory. hook.sh has measured the tracers that need a
 * process of their own, and passes their figures. */
#include "hook_work.h"

#include <pcslot/mcount.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define LIVE_HOOKS 50000
#define SCALING_ROUNDS 15
#define SCALING_RUNS 500

static long returns;

static void ignore_return(pcslot_return *ret, void *data)
{
    (void)ret, (void)data;
}

static __attribute__((target("general-regs-only"))) void count_return(pcslot_return *ret,
                                                                      void *data)
{
    (void)ret, (void)data;
    returns++;
}

static int accept_entry(pcslot_mcount_entry *entry, void *data)
{
    (void)entry, (void)data;
    return 1;
}

static pcslot_hook hook = {.size = sizeof hook, .on_return = ignore_return};

DEFINE_FIB(bare, , )
DEFINE_FIB(by_return, , pcslot_hook_return(OWN_SLOT(), hook.on_return, NULL))
DEFINE_FIB(by_slot, , pcslot_hook_slot(OWN_SLOT(), &hook))
DEFINE_FIB(patchable, __attribute__((patchable_function_entry(5))), )

static double per_call(const char *name, void (*run)(void))
{
    double time = measure(run) / FIB_CALLS;
    row(name, time);
    return time;
}

/* These two first check, with a callback that counts, that every call is hooked. */
static double with_hook(const char *name, void (*run)(void), uint32_t flags)
{
    returns = 0;
    hook.flags = flags;
    hook.on_return = count_return;
    run();
    CHECK(returns == FIB_CALLS);
    hook.on_return = ignore_return;
    return per_call(name, run);
}

static void attach(pcslot_return_fn on_return, uint32_t flags)
{
    pcslot_mcount_tracer tracer = {sizeof tracer, accept_entry, on_return, NULL, flags};
    CHECK_OK(pcslot_mcount_attach(&tracer));
}

static double with_entry(const char *name, uint32_t flags)
{
    returns = 0;
    attach(count_return, flags);
    run_patchable();
    CHECK(returns == FIB_CALLS);
    CHECK_OK(pcslot_mcount_detach(0));
    attach(ignore_return, flags);
    double time = per_call(name, run_patchable);
    CHECK_OK(pcslot_mcount_detach(0));
    return time;
}

static void compare_calls(double filtered, double recorded, double calltrace, double xray)
{
    table("A call of a tiny recursive function, empty callbacks", "ns a call");
    per_call("no hook", run_bare);
    double plain = with_hook("pcslot_hook_return", run_by_return, 0);
    with_hook("pcslot_hook_slot, general registers only", run_by_slot, PCSLOT_HOOK_GENERAL_ONLY);
    double all = with_hook("pcslot_hook_slot, keeping all", run_by_slot, PCSLOT_HOOK_KEEP_ALL);
    CHECK_OK(pcslot_mcount_patch(NULL));
    per_call("patchable entry, switched off", run_patchable);
    CHECK_OK(pcslot_mcount_switch((uintptr_t)patchable, 1));
    double entry = with_entry("patchable entry, general registers only", PCSLOT_HOOK_GENERAL_ONLY);
    double entry_all = with_entry("patchable entry, keeping all at entry and at exit", 0);
    if (xray > 0)
        row("clang's XRay, entry and exit", xray);
    row("uftrace record -t 1s", filtered);
    row("calltrace, with timestamps, into memory", calltrace);
    row("uftrace record", recorded);
    ratio("pcslot_hook_return against uftrace -t 1s", filtered, plain, 3);
    ratio("a hook that keeps all against uftrace -t 1s", filtered, all, 1);
    ratio("patchable entry, general only, against uftrace -t 1s", filtered, entry, 6);
    ratio("patchable entry, keeping all, against uftrace -t 1s", filtered, entry_all, 1);
    ratio("calltrace against uftrace record", recorded, calltrace, 4);
}

/* Shared between the two workers, be they threads or processes. */
static struct race {
    pthread_barrier_t barrier;
    void (*run)(void);
    double start[2], end[2];
} * race;

static void *work(void *number)
{
    race->run();
    pthread_barrier_wait(&race->barrier);
    race->start[(intptr_t)number] = now_ns();
    for (int i = 0; i < (quick ? 1 : SCALING_RUNS); i++)
        race->run();
    race->end[(intptr_t)number] = now_ns();
    return NULL;
}

/* Lowers `best` to the time from the first worker's start to the last one's end. */
static void run_two(bool threads, double *best)
{
    pthread_t thread;
    pid_t child = threads ? 1 : fork();
    int status;
    CHECK(child >= 0);
    if (child == 0) {
        work((void *)1);
        _exit(0);
    }
    if (threads)
        CHECK(pthread_create(&thread, NULL, work, (void *)1) == 0);
    work(NULL);
    if (threads)
        CHECK(pthread_join(thread, NULL) == 0);
    else
        CHECK(waitpid(child, &status, 0) == child && status == 0);
    double time =
        race->end[race->end[1] > race->end[0]] - race->start[race->start[1] < race->start[0]];
    *best = *best > 0 && *best < time ? *best : time;
}

static void compare_scaling(const char *title, void (*run)(void))
{
    double threads = 0;
    double processes = 0;
    race->run = run;
    for (int round = 0; round < (quick ? 1 : SCALING_ROUNDS); round++) {
        run_two(true, &threads);
        run_two(false, &processes);
    }
    double calls = 2.0 * FIB_CALLS * (quick ? 1 : SCALING_RUNS);
    table(title, "ns a call");
    row("two processes", processes / calls);
    row("two threads", threads / calls);
    ratio("threads against processes", processes, threads, 0.9);
}

static void compare_scalings(void)
{
    pthread_barrierattr_t shared;
    race = mmap(NULL, sizeof *race, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    CHECK(race != MAP_FAILED && pthread_barrierattr_init(&shared) == 0);
    CHECK(pthread_barrierattr_setpshared(&shared, PTHREAD_PROCESS_SHARED) == 0);
    CHECK(pthread_barrier_init(&race->barrier, &shared, 2) == 0);
    compare_scaling("Two workers in pcslot_hook_return", run_by_return);
    attach(ignore_return, PCSLOT_HOOK_GENERAL_ONLY);
    compare_scaling("Two workers in the patchable entry", run_patchable);
    CHECK_OK(pcslot_mcount_detach(0));
}

static NOINLINE double resident_bytes(void)
{
    char line[128];
    double kilobytes = 0;
    FILE *file = fopen("/proc/self/smaps_rollup", "r");
    CHECK(file);
    while (fgets(line, sizeof line, file))
        if (strncmp(line, "Anonymous:", 10) == 0)
            kilobytes = strtod(line + 10, NULL);
    fclose(file);
    return kilobytes * 1024;
}

static NOINLINE double descend(int depth, bool hooked)
{
    if (hooked && pcslot_hook_return(OWN_SLOT(), ignore_return, NULL) != PCSLOT_OK)
        abort();
    double bytes = depth > 1 ? descend(depth - 1, hooked) : resident_bytes();
    NO_TAIL_CALL();
    return bytes;
}

static void report_memory(void)
{
    double stack_alone = descend(LIVE_HOOKS, false);
    double bytes = (descend(LIVE_HOOKS, true) - stack_alone) / LIVE_HOOKS;
    CHECK(bytes > 0);
    table("50,000 live hooks in a recursion", "bytes a hook");
    row("resident memory: records and their table", bytes);
    ratio("96 bytes against that", 96, bytes, 1);
}

int main(int argc, char **argv)
{
    bench_start(argc, argv);
    if (argc < 5) {
        fputs("usage: hook UFTRACE-FILTERED UFTRACE CALLTRACE XRAY [--quick]; see hook.sh\n",
              stderr);
        return 2;
    }
    compare_calls(strtod(argv[1], NULL), strtod(argv[2], NULL), strtod(argv[3], NULL),
                  strtod(argv[4], NULL));
    compare_scalings();
    report_memory();
    return 0;
}

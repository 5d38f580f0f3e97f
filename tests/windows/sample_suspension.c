/* What is special about sampling by suspension: faults, locks, clocks, and the end of a process. */
#include "windows/sample_double.h"

#include <intrin.h>

#define PAGE 4096
#define ENOUGH 10

/* ---- Faults ---- */

/* push rbp; mov rbp, rdx; wait for the int at rcx; pop rbp; ret */
static const char stray_bytes[] = "\x55\x48\x89\xd5\x83\x39\x00\x74\xfb\x5d\xc3";
static pcslot_code stray;
static DWORD protection;
static void *_Atomic bad_page;

static DWORD protection_of(void *page)
{
    MEMORY_BASIC_INFORMATION region;
    CHECK(VirtualQuery(page, &region, sizeof region));
    return region.Protect;
}

/* The frame pointer leads to a page of this stack that must not be read. */
static void spin_astray(void *data)
{
    struct worker *worker = data;
    char room[3 * PAGE];
    DWORD before;
    bad_page = (void *)(((uintptr_t)room + PAGE) & -(uintptr_t)PAGE);
    CHECK(VirtualProtect(bad_page, PAGE, protection, &before));
    worker->id = own_thread();
    worker->spin((void *)&worker->finish, (callee_fn)((uintptr_t)bad_page + 64));
    CHECK(VirtualProtect(bad_page, PAGE, before, &before));
}

static pcslot_status count_stray(const pcslot_sample *sample, void *count)
{
    if (frame_of(sample, 0).code == stray) {
        CHECK(sample->status == PCSLOT_ERR_FAULT && sample->frame_count == 1);
        ++*(_Atomic int *)count;
    }
    return PCSLOT_OK;
}

static void faults(DWORD bad_protection)
{
    struct worker worker;
    _Atomic int counts[2] = {0};
    pcslot_sampler *samplers[2];
    bool guard = bad_protection & PAGE_GUARD;
    protection = bad_protection;
    start_worker(&worker, spin_astray, entry_of(stray));
    for (int i = 0; i < 2; i++)
        samplers[i] = start_sampler(
            (pcslot_sampler_options){.on_sample = count_stray, .data = &counts[i]}, worker.id);
    for (int i = 0; i < 2; i++)
        AWAIT(guard ? stats_of(samplers[i]).dropped >= ENOUGH : counts[i] >= ENOUGH);
    for (int i = 0; i < 2; i++) {
        CHECK(guard ? !counts[i] : !stats_of(samplers[i]).dropped);
        pcslot_sampler_destroy(samplers[i]);
    }
    CHECK(protection_of(bad_page) == bad_protection);
    finish_worker(&worker);
}

/* ---- Threads that hold the system's locks, and threads that come and go ---- */

static void hold_locks(void *data)
{
    struct worker *worker = data;
    LONG(NTAPI * lock_loader)
    (ULONG, ULONG *, ULONG_PTR *) =
        (void *)GetProcAddress(GetModuleHandleA("ntdll"), "LdrLockLoaderLock");
    LONG(NTAPI * unlock_loader)
    (ULONG, ULONG_PTR) = (void *)GetProcAddress(GetModuleHandleA("ntdll"), "LdrUnlockLoaderLock");
    ULONG_PTR cookie;
    worker->id = own_thread();
    AWAIT(worker->finish == -1);
    CHECK(lock_loader(0, NULL, &cookie) == 0 && HeapLock(GetProcessHeap()));
    worker->finish = 0;
    pcslot_thread_set_tag(PCSLOT_TAG_EMBEDDER);
    while (!worker->finish)
        continue;
    CHECK(HeapUnlock(GetProcessHeap()) && unlock_loader(0, cookie) == 0);
}

static pcslot_status count_tagged(const pcslot_sample *sample, void *count)
{
    *(_Atomic int *)count += sample->tag == PCSLOT_TAG_EMBEDDER && sample->status == PCSLOT_END;
    return PCSLOT_OK;
}

static void locks(void)
{
    struct worker worker;
    _Atomic int count = 0;
    start_worker(&worker, hold_locks, NULL);
    pcslot_sampler *sampler = start_sampler(
        (pcslot_sampler_options){
            .flags = PCSLOT_SAMPLER_WALL_TIME, .on_sample = count_tagged, .data = &count},
        worker.id);
    AWAIT(stats_of(sampler).samples);
    worker.finish = -1;
    AWAIT(count >= 600); /* over half a second, so that the interrupter's chores come due too */
    finish_worker(&worker);
    pcslot_sampler_destroy(sampler);
}

static void load_briefly(void *sampler)
{
    CHECK_OK(pcslot_sampler_add_thread(sampler, 0));
    pcslot_thread_set_tag(PCSLOT_TAG_EMBEDDER);
    HMODULE library = LoadLibraryA("version.dll");
    CHECK(library && FreeLibrary(library));
}

static const pcslot_sampler_options eager = {.flags = PCSLOT_SAMPLER_WALL_TIME |
                                                      PCSLOT_SAMPLER_ALL_THREADS,
                                             .interval_ns = PCSLOT_MIN_INTERVAL};

static DWORD WINAPI do_nothing(void *data)
{
    return data != NULL;
}

static void comings_and_goings(void)
{
    pcslot_sampler *one = start_sampler(eager, 0);
    pcslot_sampler *two = start_sampler(eager, 0);
    /* Neither samples the other's threads. This one has not begun, so it has no variables yet. */
    HANDLE unborn = CreateThread(NULL, 0, do_nothing, NULL, CREATE_SUSPENDED, NULL);
    AWAIT(stats_of(one).threads == 2 && stats_of(two).threads == 2);
    for (int i = 0; i < 40; i++) {
        struct thread thread;
        start_thread(&thread, load_briefly, one);
        join_thread(&thread);
    }
    CHECK(stats_of(one).threads == 2 && stats_of(two).samples && !stats_of(two).missed_threads);
    pcslot_sampler_destroy(one);
    pcslot_sampler_destroy(two);
    CHECK(ResumeThread(unborn) == 1 && WaitForSingleObject(unborn, INFINITE) == WAIT_OBJECT_0);

    CHECK_OK(pcslot_sampler_create(NULL, &one));
    CHECK_STATUS(pcslot_sampler_add_thread(one, GetThreadId(unborn)), PCSLOT_ERR_NO_PROCESS);
    pcslot_sampler_destroy(one);
    pcslot_sampler_options options = {.size = sizeof options, .signal = 2};
    CHECK_STATUS(pcslot_sampler_create(&options, &one), PCSLOT_ERR_INVALID);
}

/* Under Wine a thread can be listed and opened before it has an environment block. */
#define NEWBORNS 48

static struct worker newborns[NEWBORNS];
static _Atomic uint64_t newborns_sampled;

static pcslot_status note_newborn(const pcslot_sample *sample, void *data)
{
    (void)data;
    for (int i = 0; i < NEWBORNS; i++)
        newborns_sampled |= (uint64_t)(sample->thread == newborns[i].id) << i;
    return PCSLOT_OK;
}

static void births(uint32_t flags)
{
    newborns_sampled = 0;
    memset(newborns, 0, sizeof newborns);
    pcslot_sampler *sampler =
        start_sampler((pcslot_sampler_options){.flags = PCSLOT_SAMPLER_WALL_TIME | flags,
                                               .interval_ns = 20 * MS,
                                               .on_sample = note_newborn},
                      0);
    for (int i = 0; i < NEWBORNS; i++) {
        start_thread(&newborns[i].thread, work, &newborns[i]);
        if (!flags)
            CHECK_OK(pcslot_sampler_add_thread(sampler, GetThreadId(newborns[i].thread.handle)));
    }
    AWAIT(newborns_sampled == ((uint64_t)1 << NEWBORNS) - 1);
    pcslot_sampler_destroy(sampler);
    for (int i = 0; i < NEWBORNS; i++)
        newborns[i].finish = 1;
    for (int i = 0; i < NEWBORNS; i++)
        finish_worker(&newborns[i]);
}

/* ---- Clocks ---- */

static pcslot_status dawdle(const pcslot_sample *sample, void *data)
{
    (void)sample;
    (void)data;
    Sleep(10);
    return PCSLOT_OK;
}

static void slow_samples_are_skipped(void)
{
    pcslot_sampler *sampler = start_sampler(
        (pcslot_sampler_options){.flags = PCSLOT_SAMPLER_WALL_TIME, .on_sample = dawdle},
        own_thread());
    AWAIT(stats_of(sampler).skipped);
    pcslot_sampler_destroy(sampler);
}

/* Wine has no cycle counts. In this one, a thread has used the same time at each look. */
static _Atomic uint64_t cycles_per_look;
static _Atomic uint64_t cycles = 1;
static _Atomic int looks;

static BOOL WINAPI fake_cycle_time(HANDLE thread, ULONG64 *answer)
{
    CHECK(GetThreadId(thread));
    cycles += cycles_per_look;
    *answer = cycles;
    looks++;
    return TRUE;
}

static double cycles_per_ms(void)
{
    LARGE_INTEGER rate;
    LARGE_INTEGER counts[2];
    uint64_t stamps[2];
    for (int i = 0; i < 2; i++) {
        Sleep(50);
        do { /* until nothing has come between the readings */
            stamps[i] = __rdtsc();
            QueryPerformanceCounter(&counts[i]);
        } while (__rdtsc() - stamps[i] > 100000);
    }
    QueryPerformanceFrequency(&rate);
    return (double)(stamps[1] - stamps[0]) / (double)(counts[1].QuadPart - counts[0].QuadPart) *
           (double)rate.QuadPart / 1000;
}

static void cycle_clock(void)
{
    uint64_t quarter = (uint64_t)(cycles_per_ms() / 4);
    REPLACE(QueryThreadCycleTime, fake_cycle_time);
    pcslot_sampler *sampler = start_sampler((pcslot_sampler_options){0}, own_thread());
    AWAIT(looks >= 50);
    CHECK(!stats_of(sampler).samples);
    cycles_per_look = quarter;
    AWAIT(stats_of(sampler).samples >= 40);
    CHECK_OK(pcslot_sampler_stop(sampler));
    pcslot_sampler_stats stats = stats_of(sampler);
    double owed = (double)cycles / (double)quarter / 4;
    double taken = (double)(stats.samples + stats.skipped);
    CHECK(taken > 0.75 * owed && taken < 1.1 * owed && stats.rate_hz > 850 && stats.rate_hz < 1150);
    pcslot_sampler_destroy(sampler);
}

/* ---- The end of a process ---- */

static _Atomic bool suspending;

/* Holds open the moment at which ExitProcess would kill the interrupter with a thread suspended. */
static DWORD WINAPI slow_resume(HANDLE thread)
{
    suspending = true;
    Sleep(200);
    return ResumeThread(thread);
}

static void spin_until_told(void)
{
    write_file("ready", "ready");
    while (!*contents_of("stop"))
        continue;
}

static void profile_and_exit(void)
{
    pcslot_buckets *buckets = create_buckets((pcslot_buckets_options){
        .pid = strtoll(contents_of("pid"), NULL, 10), .length = PAGE, .shift = 12});
    CHECK_OK(pcslot_buckets_start(buckets));
    REPLACE(ResumeThread, slow_resume);
    AWAIT(suspending);
    ExitProcess(0);
}

static const struct role subject = {"subject", spin_until_told};
static const struct role profiler = {"profiler", profile_and_exit};

static void exit_leaves_no_thread_suspended(void)
{
    char pid[32];
    struct child child = start_child(&subject);
    snprintf(pid, sizeof pid, "%d", (int)child.pid);
    write_file("pid", pid);
    AWAIT(*contents_of("ready"));
    bool profiled = ends_well(start_child(&profiler));
    write_file("stop", "stop");
    CHECK(ends_well(child) && profiled);
}

int main(int argc, char **argv)
{
    (void)argc;
    play_if_child(argv, &subject);
    play_if_child(argv, &profiler);
    pcslot_layout_desc chain = {.flags = PCSLOT_LAYOUT_INTERRUPTIBLE};
    stray = add_code(stray_bytes, sizeof stray_bytes - 1, 0, &chain);
    faults(PAGE_READWRITE | PAGE_GUARD);
    faults(PAGE_READONLY | PAGE_GUARD);
    faults(PAGE_NOACCESS);
    locks();
    comings_and_goings();
    births(PCSLOT_SAMPLER_ALL_THREADS);
    births(0);
    slow_samples_are_skipped();
    exit_leaves_no_thread_suspended();
    cycle_clock();
    return 0;
}

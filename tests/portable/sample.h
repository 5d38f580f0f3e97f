/* For the tests of profilers and code events: waiting, busy threads, and child processes. */
#ifndef TESTS_PORTABLE_SAMPLE_H
#define TESTS_PORTABLE_SAMPLE_H

#include "portable/system.h"

#include <stdatomic.h>

#define MS ((uint64_t)1000000)
#define PATIENCE_MS 40000

/* The limit only turns a hang into a message. */
#define AWAIT(condition)                                         \
    for (int waited = 0; !(condition); waited += 2, sleep_ms(2)) \
        if (waited > PATIENCE_MS)                                \
    check_failed(__FILE__, __LINE__, #condition, "never came true")

/* A child is this program again, running one of its roles. */
struct role {
    const char *name;
    void (*play)(void);
};

#ifdef _WIN32
#define ON_WINDOWS true

struct child {
    int64_t pid;
    HANDLE handle;
};

static inline pcslot_thread own_thread(void)
{
    return GetCurrentThreadId();
}

static inline int64_t own_process(void)
{
    return GetCurrentProcessId();
}

static inline void exit_thread(void)
{
    ExitThread(0);
}

static inline struct child start_child(const struct role *role)
{
    char program[MAX_PATH];
    char line[256];
    STARTUPINFOA startup = {.cb = sizeof startup};
    PROCESS_INFORMATION made;
    CHECK(GetModuleFileNameA(NULL, program, sizeof program));
    snprintf(line, sizeof line, "test %s", role->name);
    CHECK(CreateProcessA(program, line, NULL, NULL, TRUE, 0, NULL, NULL, &startup, &made));
    CloseHandle(made.hThread);
    return (struct child){made.dwProcessId, made.hProcess};
}

static inline void kill_child(struct child child)
{
    TerminateProcess(child.handle, 1);
}

/* Whether it has ended; and if so, whether well. */
static inline bool has_ended(struct child child, bool *well)
{
    DWORD code = 1;
    if (WaitForSingleObject(child.handle, 0) != WAIT_OBJECT_0)
        return false;
    *well = GetExitCodeProcess(child.handle, &code) && code == 0;
    return CloseHandle(child.handle);
}
#else
#include <signal.h>
#include <sys/wait.h>

#define ON_WINDOWS false

struct child {
    int64_t pid;
};

static inline pcslot_thread own_thread(void)
{
    return (pcslot_thread)pthread_self();
}

static inline int64_t own_process(void)
{
    return getpid();
}

static inline void exit_thread(void)
{
    pthread_exit(NULL);
}

static inline struct child start_child(const struct role *role)
{
    fflush(NULL);
    pid_t pid = fork();
    CHECK(pid >= 0);
    if (pid == 0) {
        role->play();
        exit(0);
    }
    return (struct child){pid};
}

static inline void kill_child(struct child child)
{
    kill((pid_t)child.pid, SIGKILL);
}

static inline bool has_ended(struct child child, bool *well)
{
    int status = -1;
    bool ended = waitpid((pid_t)child.pid, &status, WNOHANG) == child.pid;
    *well = status == 0;
    return ended;
}
#endif

/* One that hangs is killed, so that it does not outlive the test. */
static inline bool ends_well(struct child child)
{
    bool well = false;
    for (int waited = 0; !has_ended(child, &well); waited += 2, sleep_ms(2))
        if (waited == PATIENCE_MS / 2)
            kill_child(child);
    return well;
}

/* For the start of main. */
static inline void play_if_child(char **argv, const struct role *role)
{
    if (argv[1] && strcmp(argv[1], role->name) == 0) {
        role->play();
        exit(0);
    }
}

/* A thread that spins in generated code, or sleeps, until it is told to finish. */
struct worker {
    struct thread thread;
    scrap_fn spin;
    _Atomic pcslot_thread id;
    _Atomic int finish;
};

static inline void work(void *data)
{
    struct worker *worker = data;
    worker->id = own_thread();
    if (worker->spin)
        worker->spin((void *)&worker->finish, NULL);
    while (!worker->finish)
        sleep_ms(20);
}

static inline void start_worker(struct worker *worker, void (*function)(void *data), scrap_fn spin)
{
    *worker = (struct worker){.spin = spin};
    start_thread(&worker->thread, function, worker);
    AWAIT(worker->id);
}

static inline void finish_worker(struct worker *worker)
{
    worker->finish = 1;
    join_thread(&worker->thread);
}

/* With the thread added, unless it is 0. */
static inline pcslot_sampler *start_sampler(pcslot_sampler_options options, pcslot_thread thread)
{
    pcslot_sampler *sampler;
    options.size = sizeof options;
    CHECK_OK(pcslot_sampler_create(&options, &sampler));
    if (thread)
        CHECK_OK(pcslot_sampler_add_thread(sampler, thread));
    CHECK_OK(pcslot_sampler_start(sampler));
    return sampler;
}

static inline pcslot_sampler_stats stats_of(pcslot_sampler *sampler)
{
    pcslot_sampler_stats stats = {.size = sizeof stats};
    CHECK_OK(pcslot_sampler_get_stats(sampler, &stats));
    return stats;
}

static inline pcslot_sample_frame frame_of(const pcslot_sample *sample, size_t index)
{
    pcslot_sample_frame frame = {.size = sizeof frame};
    CHECK_OK(pcslot_sample_get_frame(sample, index, &frame));
    return frame;
}

static inline pcslot_buckets *create_buckets(pcslot_buckets_options options)
{
    pcslot_buckets *buckets;
    options.size = sizeof options;
    CHECK_OK(pcslot_buckets_create(&options, &buckets));
    return buckets;
}

static inline pcslot_buckets_stats totals_of(pcslot_buckets *buckets)
{
    pcslot_buckets_stats stats = {.size = sizeof stats};
    CHECK_OK(pcslot_buckets_get_stats(buckets, &stats));
    return stats;
}

static inline uint32_t count_of(pcslot_buckets *buckets, size_t index)
{
    uint32_t count;
    CHECK_OK(pcslot_buckets_read(buckets, index, 1, &count));
    return count;
}

/* The whole file, which is small, in static storage. Empty if there is none. */
static inline const char *contents_of(const char *path)
{
    static char text[4096];
    FILE *file = fopen(path, "rb");
    text[file ? fread(text, 1, sizeof text - 1, file) : 0] = '\0';
    if (file)
        fclose(file);
    return text;
}

static inline void write_file(const char *path, const char *text)
{
    FILE *file = fopen(path, "wb");
    CHECK(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

#endif

/* What a process that has never walked pays, in time and in memory. */
#include "rows.h"

#include <link.h>
#include <pthread.h>
#include <semaphore.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define PROCESSES 41
#define THREADS 200

static const struct walker *walker;

static void time_first_walk(const struct step *unused)
{
    void *out[MAX_FRAMES] = {0};
    (void)unused;
    cpu_ns();
    double start = cpu_ns();
    size_t count = walker->walk(out, MAX_FRAMES);
    double time = cpu_ns() - start;
    void *again[MAX_FRAMES];
    const struct walker *other = walker == &by_backtrace ? &by_unw_backtrace : &by_backtrace;
    CHECK(count > DEPTH && count == other->walk(again, MAX_FRAMES));
    CHECK(memcmp(out + 2, again + 2, (count - 2) * sizeof *out) == 0);
    CHECK(write(STDOUT_FILENO, &time, sizeof time) == sizeof time);
}

void first_walk(const struct walker *first)
{
    struct step path[DEPTH + 1];
    walker = first;
    draw_path(path, DEPTH, plain_functions, FUNCTION_COUNT, time_first_walk);
    follow(path);
}

/* A forked child would have to fault its parent's code in again, so this starts the program anew.
 */
static double in_new_process(char *row_name)
{
    char *argv[] = {"walk", row_name, NULL};
    posix_spawn_file_actions_t actions;
    int ends[2], status;
    pid_t child;
    double time;
    CHECK(pipe(ends) == 0 && posix_spawn_file_actions_init(&actions) == 0);
    CHECK(posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO) == 0);
    CHECK(posix_spawn(&child, "/proc/self/exe", &actions, NULL, argv, environ) == 0);
    CHECK(waitpid(child, &status, 0) == child && status == 0);
    CHECK(read(ends[0], &time, sizeof time) == sizeof time);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[0]);
    close(ends[1]);
    return time / 1000;
}

void row_cold(void)
{
    double ours[PROCESSES], theirs[PROCESSES];
    size_t count = quick ? 1 : PROCESSES;
    for (size_t i = 0; i < count; i++) {
        ours[i] = in_new_process(FIRST_OURS);
        theirs[i] = in_new_process(FIRST_THEIRS);
    }
    ratio("The first walk in a process", median(theirs, count), median(ours, count), 1);
}

static void walk(const struct step *unused)
{
    void *out[MAX_FRAMES];
    (void)unused;
    CHECK(!walker || walker->walk(out, MAX_FRAMES) > DEPTH);
}

/* KiB that the process gains by walking through each of the functions. */
static double cache_size(const struct walker *used, const step_fn *functions, size_t count)
{
    walker = NULL;
    visit_all(functions, count, walk);
    anonymous_bytes();
    double before = anonymous_bytes();
    walker = used;
    for (int pass = 0; pass < (quick ? 1 : WARMING_PASSES); pass++)
        visit_all(functions, count, walk);
    return (anonymous_bytes() - before) / 1024;
}

static void compare_caches(const char *name, const step_fn *functions, size_t count)
{
    int status;
    pid_t child = fork();
    CHECK(child >= 0);
    if (child == 0) {
        double ours = cache_size(&by_backtrace, functions, count);
        ratio(name, cache_size(&by_unw_backtrace, functions, count), ours, 0);
        _exit(0);
    }
    CHECK(waitpid(child, &status, 0) == child && status == 0);
}

static sem_t ready;
static bool attach;

static void *idle(void *unused)
{
    if (attach)
        CHECK_OK(pcslot_thread_attach(NULL, NULL));
    visit_all(plain_functions, DEPTH, walk);
    sem_post(&ready);
    pause();
    return unused;
}

/* KiB for each of many new threads, with the stack that they have touched. They never end. */
static double thread_size(const struct walker *used, bool attached)
{
    pthread_attr_t attributes;
    pthread_t thread;
    double before = 0;
    walker = used;
    attach = attached;
    CHECK(pthread_attr_init(&attributes) == 0);
    CHECK(pthread_attr_setstacksize(&attributes, (size_t)256 << 10) == 0);
    for (int i = 0; i <= THREADS; i++) {
        CHECK(pthread_create(&thread, &attributes, idle, NULL) == 0);
        CHECK(sem_wait(&ready) == 0);
        if (i == 0) /* which pays for what is the process's */
            before = anonymous_bytes();
    }
    return (anonymous_bytes() - before) / THREADS / 1024;
}

static int find_thread_locals(struct dl_phdr_info *module, size_t size, void *kilobytes)
{
    (void)size;
    for (int i = 0; strstr(module->dlpi_name, "/libpcslot.so") && i < module->dlpi_phnum; i++)
        if (module->dlpi_phdr[i].p_type == PT_TLS)
            *(double *)kilobytes = (double)module->dlpi_phdr[i].p_memsz / 1024;
    return 0;
}

void row_memory(void)
{
    double locals = 0;
    compare_caches("A process, after walks through 64 call sites", plain_functions, DEPTH);
    compare_caches("A process, after walks through 400 call sites", plain_functions,
                   FUNCTION_COUNT);
    compare_caches("A process, after walks through 100,000 call sites", site_functions, SITE_COUNT);
    CHECK(sem_init(&ready, 0, 0) == 0);
    dl_iterate_phdr(find_thread_locals, &locals);
    CHECK(locals > 0);
    /* Every thread has the thread-local variables, so the differences leave them out. */
    double bare = thread_size(NULL, false);
    double walked = thread_size(&by_backtrace, false) - bare + locals;
    row("Any thread: thread-local variables", locals);
    ratio("A thread that has walked", thread_size(&by_unw_backtrace, false) - bare, walked, 0);
    limit("An idle attached thread", thread_size(NULL, true) - bare + locals, 16);
}

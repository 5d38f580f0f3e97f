/* Patching is safe wherever another thread is, and never maps memory writable and executable. */
#include "counter.h"
#include "step.h"

#include <pthread.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static int mappings, writes;
static bool watching, refuse_writes;

static void check_protection(int protection)
{
    CHECK(!watching || !(protection & PROT_WRITE) || !(protection & PROT_EXEC));
    mappings += watching;
}

/* The library's calls of these come here. */
void *mmap(void *addr, size_t len, int prot, int flags, int fd, off_t offset)
{
    check_protection(prot);
    return (void *)syscall(SYS_mmap, addr, len, prot, flags, fd, offset);
}

int mprotect(void *addr, size_t len, int prot)
{
    check_protection(prot);
    return (int)syscall(SYS_mprotect, addr, len, prot);
}

static void in_child(void (*test)(int), int argument)
{
    int status;
    pid_t child = fork();
    if (child == 0) {
        test(argument);
        _exit(0);
    }
    CHECK(waitpid(child, &status, 0) == child && status == 0);
}

static int steps_to_go;

static bool patch_in_passing(ucontext_t *context)
{
    if ((uintptr_t)pc_of(context) - (uintptr_t)digits > 16 || steps_to_go--)
        return true;
    trace_everything(0);
    return false;
}

static void stop_inside_entry(int steps)
{
    steps_to_go = steps;
    step_with(patch_in_passing);
    START_STEPPING();
    CHECK(digits(1, 2, 3, 4, 5, 6, 7, 8, 9) == 123456789);
    on_step = NULL;
    memset(&counter, 0, sizeof counter);
    CHECK(steps > 1 || steps_to_go < 0);
    CHECK(steps_to_go >= 0 || (fib(10) == 55 && counted(FIB_10_CALLS, FIB_10_CALLS)));
}

static atomic_int rounds;
static atomic_bool stop;

static void *spin(void *unused)
{
    for (; !stop; rounds++)
        CHECK(fib(10) == 55);
    return unused;
}

static void patch_beside_thread(int unused)
{
    (void)unused;
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, spin, NULL) == 0);
    while (!rounds)
        sched_yield();
    trace_everything(0);
    for (int then = rounds; rounds < then + 2;)
        sched_yield();
    for (int i = 0; i < 1000; i++)
        CHECK_OK(pcslot_mcount_switch((uintptr_t)fib, i % 2));
    stop = true;
    CHECK(pthread_join(thread, NULL) == 0);
    CHECK(counter.entries >= FIB_10_CALLS && counted(counter.entries, counter.entries));
}

#include FOR_CPU(patching)

static int switch_off(pcslot_mcount_entry *entry)
{
    CHECK_OK(pcslot_mcount_switch(entry->function, 0));
    return 1;
}

static void test_switches(void)
{
    size_t count = 1;
    size_t again;
    attach_counter(0);
    refuse_writes = true;
    CHECK_STATUS(pcslot_mcount_patch(&count), PCSLOT_ERR_PERMISSION);
    CHECK_STATUS(pcslot_mcount_switch((uintptr_t)fib, 1), PCSLOT_ERR_NOT_FOUND);
    refuse_writes = false;
    CHECK(count == 0);
    CHECK_OK(pcslot_mcount_patch(&count));
    CHECK(count >= 7 && mappings >= 2 && writes >= LEAST_WRITES);
    writes = 0;
    CHECK(fib(10) == 55 && counted(0, 0));
    CHECK_OK(pcslot_mcount_switch((uintptr_t)plain, 1));
    CHECK(fib(10) == 55 && plain(one) == 2 && counted(1, 1));
    CHECK_OK(pcslot_mcount_patch(&again));
    CHECK(again == count && plain(one) == 2 && counted(1, 1));
    pcslot_mcount_switch_all(1);
    counter.at_entry = switch_off;
    CHECK(fib(10) == 55 && counted(1, 1));
    pcslot_mcount_switch_all(0);
    CHECK(plain(one) == 2 && counted(0, 0) && writes == 0);
    CHECK_STATUS(pcslot_mcount_switch((uintptr_t)one, 1), PCSLOT_ERR_NOT_FOUND);
    CHECK_STATUS(pcslot_mcount_switch((uintptr_t)fib + 1, 1), PCSLOT_ERR_NOT_FOUND);
}

int main(void)
{
    prepare_stepping(); /* which may map such memory itself */
    watching = true;
    for (int steps = 0; steps < 6; steps++)
        in_child(stop_inside_entry, steps);
    for (int i = 0; i < 3; i++)
        in_child(patch_beside_thread, 0);
    test_this_processor();
    test_switches();
    puts("ok");
}

/* Patching is safe wherever another thread is, and never maps memory writable and executable. */
#include "counter.h"
#include "step.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static int mappings, writes;
static bool refuse_writes;

static void check_protection(int protection)
{
    CHECK(!(protection & PROT_WRITE) || !(protection & PROT_EXEC));
    mappings++;
}

/* The library's calls of these three come here. */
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

/* Runs the code after every byte. */
ssize_t pwrite(int fd, const void *buf, size_t n, off_t offset)
{
    if (refuse_writes)
        return -1;
    for (size_t i = 0; i < n; i++, writes++) {
        CHECK(syscall(SYS_pwrite64, fd, (const char *)buf + i, 1, offset + (off_t)i) == 1);
        CHECK(digits(1, 2, 3, 4, 5, 6, 7, 8, 9) == 123456789);
    }
    return (ssize_t)n;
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

/* The first choices of a place for the thunks are taken. */
static void crowd(int places)
{
    static const uint32_t distances[] = {0x90909090, 0x90f59090, 0x90f89090};
    for (size_t i = 0; i < COUNT(distances) && i < (size_t)places; i++) {
        uintptr_t page = ((uintptr_t)fib + 5 + (uintptr_t)(int32_t)distances[i]) & -(uintptr_t)4096;
        int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE;
        void *taken = mmap((void *)page, 8192, PROT_NONE, flags, -1, 0);
        CHECK(taken == (void *)page || page >> 47); /* below a program at a low address */
    }
    stop_inside_entry(places);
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

/* With a second thread, nothing can be done safely, so nothing is done. */
static void refuse_barrier(int unused)
{
    (void)unused;
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_membarrier, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOSYS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {COUNT(rules), rules};
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L) == 0);
    CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0);
    attach_counter(0);
    CHECK_OK(pcslot_mcount_detach(0));

    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, spin, NULL) == 0);
    CHECK_STATUS(pcslot_mcount_patch(NULL), PCSLOT_ERR_UNSUPPORTED);
    CHECK(writes == 0);
    attach_counter(0);
    CHECK_STATUS(pcslot_mcount_detach(0), PCSLOT_ERR_UNSUPPORTED);
}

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
    CHECK(count >= 7 && mappings >= 2 && writes >= 35);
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
    for (int steps = 0; steps < 6; steps++)
        in_child(stop_inside_entry, steps);
    for (int places = 1; places <= 3; places++)
        in_child(crowd, places);
    for (int i = 0; i < 3; i++)
        in_child(patch_beside_thread, 0);
    in_child(refuse_barrier, 0);
    test_switches();
    puts("ok");
}

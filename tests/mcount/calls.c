/* What a tracer sees of traced.c. The argument says whether the compiler calls the stub while the
 * arguments are "writable", after it has taken them ("read-only"), or when they are "gone". */
#include "counter.h"
#include "portable/system.h"

#include <setjmp.h>
#include <signal.h>

static bool read_only, gone;
static jmp_buf target;

static int check_slot(pcslot_mcount_entry *entry)
{
    CHECK(entry->slot == slot_by_walking(entry));
    return 1;
}

static void add_ten(pcslot_return *ret)
{
    CHECK(ret->entry_cycles && ret->exit_cycles >= ret->entry_cycles);
    *pcslot_return_register(ret, RESULT_NUMBER) += 10;
}

static void test_frames(void)
{
    set_errors(ERANGE);
    CHECK(fib(10) == 55 && errors_are(ERANGE) && counted(FIB_10_CALLS, FIB_10_CALLS));
    /* From each position within an alignment. */
    for (size_t padding = 1; padding <= 512; padding += 16) {
        char variable[padding];
        __asm__ volatile("" : : "r"(variable) : "memory");
        counter.at_entry = check_slot;
        counter.at_exit = add_ten;
        CHECK(plain(one) == 12 && realigned(one) == 12 && tail(one) == 22);
        counter.at_entry = NULL; /* gcc's unwind information leaves out its push of r10 */
        CHECK(nested(one) == 22 && counted(6, 6));
    }
}

static int see_digits(pcslot_mcount_entry *entry)
{
    for (unsigned i = 0; i < 9; i++)
        CHECK((int)*pcslot_mcount_argument(entry, i) == (int)i + 1);
    if (!read_only)
        *pcslot_mcount_argument(entry, 1) = *pcslot_mcount_argument(entry, 8) = 0;
    return 1;
}

static int see_factor(pcslot_mcount_entry *entry)
{
    double *factor = pcslot_mcount_vector(entry, 1);
    CHECK(*factor == 2.5 && !pcslot_mcount_vector(entry, 32));
    if (!read_only)
        *factor = 4;
    return 1;
}

static int decline_odd(pcslot_mcount_entry *entry)
{
    return *pcslot_mcount_argument(entry, 0) % 2 == 0;
}

static int see_nothing(pcslot_mcount_entry *entry)
{
    CHECK(!pcslot_mcount_argument(entry, 0) && !pcslot_mcount_vector(entry, 0));
    return 0;
}

static void test_arguments(void)
{
    if (gone) {
        counter.at_entry = see_nothing;
        CHECK(scale(2, 2.5) == 5 && counted(1, 0));
        return;
    }
    counter.at_entry = see_digits;
    CHECK(digits(1, 2, 3, 4, 5, 6, 7, 8, 9) == (read_only ? 123456789 : 103456780) &&
          counted(1, 1));
    counter.at_entry = see_factor;
    CHECK(scale(2, 2.5) == (read_only ? 5 : 8) && counted(1, 1));
    counter.at_entry = decline_odd;
    CHECK(fib(4) == 3 && counted(9, 5));
}

#ifdef _WIN32
static void interrupt(void)
{
}
#else
static void call_on_signal(int number)
{
    (void)number;
    CHECK(fib(2) == 1);
}

static void interrupt(void)
{
    CHECK(raise(SIGUSR1) == 0);
}
#endif

static int reenter(pcslot_mcount_entry *entry)
{
    (void)entry;
    interrupt();
    CHECK(fib(3) == 2);
    CHECK_STATUS(pcslot_mcount_detach(0), PCSLOT_ERR_STATE);
    return 1;
}

static void reenter_at_exit(pcslot_return *ret)
{
    (void)ret;
    reenter(NULL);
}

/* The alternate stack lies above the callbacks, where a call looks as if it were outside them. */
static void test_reentry(void)
{
#ifndef _WIN32
    char above[1 << 16];
    stack_t stack = {.ss_sp = above, .ss_size = sizeof above};
    struct sigaction action = {.sa_handler = call_on_signal, .sa_flags = SA_ONSTACK};
    CHECK(sigaltstack(&stack, NULL) == 0 && sigaction(SIGUSR1, &action, NULL) == 0);
    CHECK(raise(SIGUSR1) == 0 && counted(3, 3));
#endif
    counter.at_entry = reenter;
    counter.at_exit = reenter_at_exit;
    CHECK(plain(one) == 2 && counted(1, 1));
#ifndef _WIN32
    CHECK(sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL) == 0);
#endif
}

static long jump(void)
{
    longjmp(target, 1);
}

static int jump_at_entry(pcslot_mcount_entry *entry)
{
    (void)entry;
    return (int)jump();
}

static void test_longjmp(void)
{
    if (!setjmp(target))
        plain(jump);
    CHECK(plain(one) == 2 && counter.exits[PCSLOT_ABANDONED] == 1 && counted(2, 1));
    counter.at_entry = jump_at_entry;
    if (!setjmp(target))
        plain(one);
    CHECK(counted(1, 0));
    CHECK(plain(one) == 2 && counted(1, 1));
}

static struct fiber fiber, *resumer;

static long park(void)
{
    switch_fiber(&fiber, resumer);
    return 1;
}

static void run_fiber(void)
{
    CHECK(plain(park) == 2);
    park();
}

static void resume(void *own)
{
    resumer = own;
    switch_fiber(resumer, &fiber);
}

/* The call returns on a thread that has never entered one. */
static void test_fiber(void)
{
    static struct fiber first, second;
    struct thread thread;
    make_fiber(&fiber, run_fiber);
    resume(&first);
    CHECK(counted(1, 0));
    start_thread(&thread, resume, &second);
    join_thread(&thread);
    CHECK(counted(0, 1));
}

static long detach_and_attach(void)
{
    CHECK_OK(pcslot_mcount_detach(0));
    CHECK(counter.exits[PCSLOT_UNHOOKED] == 1 && fib(5) == 5);
    CHECK_STATUS(pcslot_mcount_detach(0), PCSLOT_ERR_STATE);
    attach_counter(0);
    return fib(1);
}

static void test_attaching(void)
{
    pcslot_mcount_tracer good = {sizeof good, count_entry, count_exit, &counter, 0, 0};
    pcslot_mcount_tracer bad[] = {good, good, good, good, good};
    bad[0].size--;
    bad[1].on_entry = NULL;
    bad[2].reserved = 1;
    bad[3].flags = 0x100;
    bad[4].flags = PCSLOT_HOOK_KEEP_ALL | PCSLOT_HOOK_GENERAL_ONLY;
    for (size_t i = 0; i < COUNT(bad); i++)
        CHECK_STATUS(pcslot_mcount_attach(&bad[i]), PCSLOT_ERR_INVALID);
    CHECK_STATUS(pcslot_mcount_attach(NULL), PCSLOT_ERR_INVALID);
    CHECK_STATUS(pcslot_mcount_attach(&good), PCSLOT_ERR_RUNNING);
    CHECK(plain(detach_and_attach) == 2 && counted(2, 1));
    CHECK_OK(pcslot_mcount_detach(0));
    good.on_return = NULL;
    CHECK_OK(pcslot_mcount_attach(&good));
    CHECK(fib(10) == 55 && counted(FIB_10_CALLS, 0));
}

int main(int argc, char **argv)
{
    read_only = argc > 1 && strcmp(argv[1], "read-only") == 0;
    gone = argc > 1 && strcmp(argv[1], "gone") == 0;
    CHECK(fib(10) == 55);
    trace_everything(PCSLOT_HOOK_TIMED);
    test_frames();
    test_arguments();
    test_reentry();
    test_longjmp();
    test_fiber();
    test_attaching();
    puts("ok");
}

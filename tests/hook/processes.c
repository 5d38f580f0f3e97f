/* fork, vfork, signal handlers on an alternate stack, and threads that end below hooks. */
#include "tickets.h"

#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    DEPTH = 10
};

static struct ticket tickets[DEPTH], inner[DEPTH], skipped[DEPTH];
static pid_t child;

static void await_child(void)
{
    int status;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
}

static void split(void)
{
    child = fork();
}

static void test_fork(void)
{
    descend(tickets, DEPTH, split);
    CHECK(all_reported(tickets, DEPTH, PCSLOT_RETURNED));
    descend(tickets, DEPTH, NULL);
    CHECK(all_reported(tickets, DEPTH, PCSLOT_RETURNED));
    if (!child)
        _exit(0);
    await_child();
}

static void leave(void)
{
    _exit(0);
}

/* The child leaves its hooks on the parent's stack. */
static NOINLINE void borrow_stack(void)
{
    // NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork)
    pid_t pid = vfork();
    if (!pid)
        descend(skipped, DEPTH, leave);
    // NOLINTEND(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork)
    child = pid;
    await_child();
    CHECK(hooked_frames() == DEPTH);
    descend(inner, DEPTH, NULL);
    NO_TAIL_CALL();
}

static void test_vfork(void)
{
    descend(tickets, DEPTH, borrow_stack);
    CHECK(all_reported(tickets, DEPTH, PCSLOT_RETURNED));
    CHECK(all_reported(inner, DEPTH, PCSLOT_RETURNED));
    for (int i = 0; i < DEPTH; i++)
        CHECK(REPORTED(skipped[i], PCSLOT_ABANDONED));
}

static sigjmp_buf landing;
static struct ticket handler_ticket;

static void jump(void)
{
    siglongjmp(landing, 1);
}

static void count_both_stacks(void)
{
    CHECK(hooked_frames() == 2ul * DEPTH + 1);
}

static void handle(int number)
{
    if (number == SIGUSR1)
        HOOK(&handler_ticket);
    descend(number == SIGUSR1 ? inner : skipped, DEPTH,
            number == SIGUSR1 ? count_both_stacks : jump);
    NO_TAIL_CALL();
}

static void raise_both(void)
{
    if (!sigsetjmp(landing, 1))
        raise(SIGUSR2);
    CHECK(!skipped[0].reports);
    raise(SIGUSR1);
    CHECK(all_reported(inner, DEPTH, PCSLOT_RETURNED) && REPORTED(handler_ticket, PCSLOT_RETURNED));
    for (int i = 0; i < DEPTH; i++)
        CHECK(REPORTED(skipped[i], PCSLOT_ABANDONED));
}

static void test_signals(void)
{
    descend(tickets, DEPTH, raise_both);
    CHECK(all_reported(tickets, DEPTH, PCSLOT_RETURNED));
}

static void test_alternate_stack(void *low, size_t size)
{
    struct sigaction action = {.sa_handler = handle, .sa_flags = SA_ONSTACK};
    stack_t old;
    CHECK(sigaction(SIGUSR1, &action, NULL) == 0 && sigaction(SIGUSR2, &action, NULL) == 0);
    CHECK(sigaltstack(&(stack_t){.ss_sp = low, .ss_size = size}, &old) == 0);
    steadily(test_signals);
    CHECK((uintptr_t)inner[0].slot - (uintptr_t)low < size);
    CHECK(sigaltstack(&old, NULL) == 0);
}

static int cleanups;

static void clean_up(void *data)
{
    (void)data;
    CHECK(all_reported(inner + 1, DEPTH - 1, PCSLOT_UNWOUND) && !tickets[DEPTH - 1].reports);
    cleanups++;
}

static void exit_thread(void)
{
    pthread_exit(NULL);
}

static void cancel_thread(void)
{
    pthread_cancel(pthread_self());
    pause();
}

static void (*end_thread)(void);

static void with_cleanup(void)
{
    pthread_cleanup_push(clean_up, NULL);
    descend(inner, DEPTH, end_thread);
    pthread_cleanup_pop(0);
}

static void *unwind_thread(void *data)
{
    descend(tickets, DEPTH, with_cleanup);
    NO_TAIL_CALL();
    return data;
}

static void profile(int number, siginfo_t *info, void *context)
{
    (void)number;
    (void)info;
    pcslot_iter iter;
    const pcslot_frame *frame;
    pcslot_hook hook = {.size = sizeof hook, .on_return = punch, .data = inner};
    CHECK_OK(pcslot_iter_init_context(&iter, context, NULL));
    CHECK_OK(pcslot_iter_next(&iter, &frame));
    CHECK_STATUS(pcslot_hook_frame(frame, &hook), PCSLOT_ERR_BUSY);
}

/* While a thread's records are being freed, a profiler's new hook would go with them. */
static void interrupt(pcslot_return *ret, void *data)
{
    struct sigaction action = {.sa_sigaction = profile, .sa_flags = SA_SIGINFO};
    CHECK(sigaction(SIGPROF, &action, NULL) == 0 && raise(SIGPROF) == 0);
    punch(ret, data);
}

static NOINLINE void hook_and_jump(void)
{
    hook_with(OWN_SLOT(), interrupt, &handler_ticket);
    jump();
}

static void *skip_and_return(void *data)
{
    if (!sigsetjmp(landing, 0))
        descend(skipped, DEPTH, hook_and_jump);
    return data;
}

static void run_thread(void *(*function)(void *))
{
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, function, NULL) == 0 && pthread_join(thread, NULL) == 0);
}

static void test_thread_exit(void)
{
    run_thread(skip_and_return);
    CHECK(all_reported(skipped, DEPTH, PCSLOT_ABANDONED) && handler_ticket.reports);
    for (int i = 0; i < 2; i++) {
        cleanups = 0;
        end_thread = i ? cancel_thread : exit_thread;
        run_thread(unwind_thread);
        CHECK(cleanups == 1 && all_reported(tickets, DEPTH, PCSLOT_UNWOUND));
        /* Without -fexceptions, glibc reaches a cleanup handler by a longjmp out of the callee. */
#ifdef __EXCEPTIONS
        CHECK(REPORTED(inner[0], PCSLOT_UNWOUND));
#else
        CHECK(REPORTED(inner[0], PCSLOT_ABANDONED));
#endif
    }
}

int main(void)
{
    static char below[1 << 16];
    char above[1 << 16];
    watch_pages();
    test_fork();
    if (natively("vfork: the emulator forks instead"))
        steadily(test_vfork);
    test_alternate_stack(below, sizeof below);
    test_alternate_stack(above, sizeof above);
    steadily(test_thread_exit);
    puts("ok");
}

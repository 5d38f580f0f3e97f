/* The handlers for faults and for the signal that stops threads. */
#include "posix.h"

#include <errno.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

static const int fault_signals[] = {SIGSEGV, SIGBUS};
static struct sigaction earlier[PCS_COUNT(fault_signals)];
static _Atomic bool spent[PCS_COUNT(fault_signals)]; /* an SA_RESETHAND handler has had its turn */

static void (*on_stop)(void *context);

bool pcs_os_is_fault(const void *info)
{
    const siginfo_t *signal = info;
    return (signal->si_signo == SIGSEGV || signal->si_signo == SIGBUS) && signal->si_code > 0;
}

/* Ours runs with the earlier handler's mask, flags and stack, so calling it is all that is left. */
static void handle_fault(int signal, siginfo_t *info, void *context)
{
    if (pcs_fault_handle(info, context))
        return;
    size_t which = signal == SIGBUS;
    const struct sigaction *action = &earlier[which];
    bool ignored = action->sa_handler == SIG_IGN;
    if (ignored && !pcs_os_is_fault(info))
        return;
    if (ignored || action->sa_handler == SIG_DFL ||
        (action->sa_flags & (int)SA_RESETHAND && atomic_exchange(&spent[which], true))) {
        /* A fault happens again by itself, and the core file shows the right place. */
        sigaction(signal, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
        if (!pcs_os_is_fault(info))
            raise(signal);
    } else if (action->sa_flags & SA_SIGINFO) {
        action->sa_sigaction(signal, info, context);
    } else {
        action->sa_handler(signal);
    }
}

static bool catch_fault(size_t which)
{
    if (sigaction(fault_signals[which], NULL, &earlier[which]) != 0)
        return false;
    struct sigaction action = earlier[which];
    action.sa_sigaction = handle_fault;
    action.sa_flags = (action.sa_flags | SA_SIGINFO) & ~(int)SA_RESETHAND;
    return sigaction(fault_signals[which], &action, NULL) == 0;
}

pcslot_status pcs_os_catch_faults(void)
{
    size_t caught = 0;
    while (caught < PCS_COUNT(fault_signals) && catch_fault(caught))
        caught++;
    if (caught == PCS_COUNT(fault_signals))
        return PCSLOT_OK;
    while (caught--)
        sigaction(fault_signals[caught], &earlier[caught], NULL);
    return PCSLOT_ERR_SYSTEM;
}

bool pcs_os_faults_blocked(void)
{
    uint64_t mask = UINT64_MAX;
    syscall(SYS_rt_sigprocmask, SIG_BLOCK, NULL, &mask, sizeof mask);
    return mask & (1u << (SIGSEGV - 1) | 1u << (SIGBUS - 1));
}

int pcs_os_default_stop_signal(void)
{
    return SIGRTMAX - 3;
}

/* Those that an instruction raises, which must never be blocked. */
static const int synchronous[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGSYS};

bool pcs_os_can_stop_with(int signal)
{
    for (size_t i = 0; i < PCS_COUNT(synchronous); i++)
        if (signal == synchronous[i])
            return false;
    bool classic = signal > 0 && signal < 32 && signal != SIGKILL && signal != SIGSTOP;
    return classic || (signal >= SIGRTMIN && signal <= SIGRTMAX);
}

static void handle_stop(int signal, siginfo_t *info, void *context)
{
    (void)signal;
    (void)info;
    int saved_errno = errno;
    on_stop(context);
    errno = saved_errno;
}

pcslot_status pcs_os_catch_stops(int signal, void (*stop)(void *context))
{
    struct sigaction action;
    if (sigaction(signal, NULL, &action) != 0)
        return PCSLOT_ERR_SYSTEM;
    if (action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN)
        return PCSLOT_ERR_SIGNAL_IN_USE;
    on_stop = stop;
    action = (struct sigaction){.sa_sigaction = handle_stop, .sa_flags = SA_SIGINFO | SA_RESTART};
    /* No other handler may run on a stopped thread. */
    sigfillset(&action.sa_mask);
    for (size_t i = 0; i < PCS_COUNT(synchronous); i++)
        sigdelset(&action.sa_mask, synchronous[i]);
    return sigaction(signal, &action, NULL) == 0 ? PCSLOT_OK : PCSLOT_ERR_SYSTEM;
}

struct pcs_os_task pcs_os_task_self(void)
{
    return (struct pcs_os_task){getpid(), (int)syscall(SYS_gettid)};
}

bool pcs_os_send_stop(struct pcs_os_task task, int signal)
{
    int saved_errno = errno;
    bool sent = syscall(SYS_tgkill, task.process, task.thread, signal) == 0;
    errno = saved_errno;
    return sent;
}

// Holds a thread at a random instruction until a collector's signal comes. Left to the scheduler,
// nearly all signals would find their threads at the end of a system call.
#include "torture.h"

#include <csignal>
#include <ctime>
#include <sys/syscall.h>
#include <unistd.h>

namespace
{

enum class Hold {
    no,
    in_place,  // the stop signal is delivered at the same instruction
    in_handler // it is delivered above the timer's signal frame
};

int stop_signal;
thread_local timer_t timer;
thread_local volatile Hold hold;
thread_local const volatile uint32_t *poll_word;

// uftrace must not see the handler, which may have interrupted it. So there are no library calls.
__attribute__((no_instrument_function)) void on_timer(int)
{
    timespec patience = {0, 100000};
    const uint64_t none = 0;
    const uint64_t stop = uint64_t{1} << (stop_signal - 1);
    if (hold == Hold::no || *poll_word)
        return;
    const long time = reinterpret_cast<long>(&patience);
    if (hold == Hold::in_handler)
        system_call(SYS_ppoll, 0, 0, time, reinterpret_cast<long>(&none), sizeof none);
    else if (system_call(SYS_rt_sigtimedwait, reinterpret_cast<long>(&stop), 0, time, sizeof stop,
                         0) == stop_signal)
        system_call(SYS_tkill, system_call(SYS_gettid, 0, 0, 0, 0, 0), stop_signal, 0, 0, 0);
}

} // namespace

void preempt_init()
{
    stop_signal = SIGRTMIN + 1;
    CHECK_OK(pcslot_stop_signal_set(stop_signal));
    struct sigaction action = {};
    action.sa_handler = on_timer;
    action.sa_flags = SA_RESTART;
    sigaddset(&action.sa_mask, stop_signal);
    CHECK(sigaction(SIGUSR1, &action, nullptr) == 0);
}

void preempt_begin()
{
    sigevent event = {};
    event.sigev_notify = SIGEV_THREAD_ID;
    event.sigev_signo = SIGUSR1;
    event._sigev_un._tid = gettid();
    poll_word = pcslot_safepoint_word();
    CHECK(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
}

void preempt_soon(Stack &stack)
{
    const itimerspec when = {{0, 0}, {0, 1000 + pick(stack, 20000)}};
    hold = pick(stack, 4) ? Hold::in_place : Hold::in_handler;
    CHECK(timer_settime(timer, 0, &when, nullptr) == 0);
}

void preempt_cancel()
{
    hold = Hold::no;
}

void preempt_end()
{
    preempt_cancel();
    CHECK(timer_delete(timer) == 0);
}

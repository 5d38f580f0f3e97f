/* Alarms. Each seat has a thread, the interrupter, that suspends the sampled threads in turn and
 * calls the listener with their registers.
 *
 * A suspended thread may hold any lock, so nothing between the suspension and the resumption takes
 * one. An alarm belongs to the interrupter once it is handed over; closing it only sets a flag. */
#include "os/sampling.h"
#include "tasks_windows.h"

#include <intrin.h>
#include <stdlib.h>

#define HIGH_RESOLUTION_TIMER 0x2u /* CREATE_WAITABLE_TIMER_HIGH_RESOLUTION */
/* GetThreadTimes moves in steps of a clock tick, which is at most this long. */
#define TICK_NS 16000000u
/* A thread that is about to be owed a sample is looked at this often, or at its interval. */
#define LOOK_NS 1000000u

struct alarm {
    struct alarm *next;
    _Atomic bool closed;
    HANDLE thread;
    pcs_id id;
    bool wall;
    uint64_t interval;

    const NT_TIB *block; /* NULL in another process, and until the thread has one */
    uint64_t due;        /* when to look at the thread again; 0 at first */
    uint64_t reading;    /* of its CPU clock, in that clock's units */
    uint64_t ran_at;     /* when that was last seen to move */
    uint64_t credit;     /* time that no sample stands for yet */
    uint64_t elapsed;    /* since the last sample */
    uint64_t rest_until; /* it is not suspended before then */
    uint32_t skipped;
    bool sampled;
};

struct seat {
    _Atomic bool taken;
    _Atomic bool stopping;
    bool has_cycles; /* threads' clocks count cycles, and not ticks */
    pcs_id process;
    HANDLE held; /* the process, so that its id stays its own */
    pcs_listener_fn listener;
    void *data;
    HANDLE interrupter;
    HANDLE timer;
    HANDLE news; /* an event */
    struct alarm *_Atomic arrivals;
    pcs_procedure hold_exit;
    pcs_procedure allow_exit;

    /* The interrupter's. */
    struct alarm *alarms;
    uint64_t first_ns;
    uint64_t first_cycles;
};

static struct seat seats[PCSLOT_MAX_SAMPLERS];

/* ---- The interrupter ---- */

/* The thread's CPU time since the last call. Cycles are those of the time-stamp counter. */
static uint64_t time_used(const struct seat *seat, struct alarm *alarm, uint64_t now)
{
    uint64_t before = alarm->reading;
    FILETIME times[4];
    ULONG64 cycles;
    if (seat->has_cycles && QueryThreadCycleTime(alarm->thread, &cycles)) {
        alarm->reading = cycles;
        double ns = (double)(now - seat->first_ns) / (double)(__rdtsc() - seat->first_cycles + 1);
        return (uint64_t)((double)(cycles - before) * ns);
    }
    if (!seat->has_cycles && GetThreadTimes(alarm->thread, times, times + 1, times + 2, times + 3))
        alarm->reading = (pcs_units_of(times[2]) + pcs_units_of(times[3])) * PCS_NS_PER_UNIT;
    return alarm->reading - before;
}

static void call_listener(const struct seat *seat, struct alarm *alarm, CONTEXT *context)
{
    const NT_TIB *block = alarm->block;
    bool on_stack = block && context->Rsp >= (uintptr_t)block->StackLimit &&
                    context->Rsp < (uintptr_t)block->StackBase;
    struct pcs_interruption interruption = {
        .context = context,
        .thread = block ? (pcslot_thread)alarm->id : 0,
        .id = alarm->id,
        .stack_top = on_stack ? (uintptr_t)block->StackBase : 0,
        .elapsed = alarm->sampled ? alarm->elapsed : 0,
        .skipped = alarm->skipped,
    };
    seat->listener(&interruption, seat->data);
    alarm->sampled = true;
    alarm->elapsed = alarm->skipped = 0;
}

/* ExitProcess kills this thread wherever it is, and a thread that it had suspended would stay so:
 * the exiting one, or one of another process. But ExitProcess first takes the lock of the process
 * environment block. With that held, no two interrupters suspend each other either. */
static void interrupt(const struct seat *seat, struct alarm *alarm)
{
    CONTEXT context = {.ContextFlags = CONTEXT_CONTROL};
    context.ContextFlags |= CONTEXT_INTEGER;
    seat->hold_exit();
    uint64_t start = pcs_os_now();
    if (SuspendThread(alarm->thread) != (DWORD)-1) {
        /* SuspendThread only asks. This waits until the thread has stopped. */
        if (GetThreadContext(alarm->thread, &context))
            call_listener(seat, alarm, &context);
        ResumeThread(alarm->thread);
    }
    uint64_t end = pcs_os_now();
    seat->allow_exit();
    alarm->rest_until = end + (end - start);
}

static uint64_t least(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

/* No timer runs on a thread's CPU clock, so that is polled. A sample is owed for each interval that
 * the thread has used, and is taken only while the thread seems to run, not where it waits. */
static bool is_owed_by_cpu_time(const struct seat *seat, struct alarm *alarm, uint64_t now)
{
    uint64_t grain = seat->has_cycles ? 0 : TICK_NS;
    uint64_t used = time_used(seat, alarm, now);
    if (used)
        alarm->ran_at = now;
    bool runs = now - alarm->ran_at <= grain;
    alarm->elapsed += used;
    uint64_t most = runs ? 2 * alarm->interval + grain : alarm->interval;
    alarm->credit = least(alarm->credit + used, most);
    bool owed = runs && alarm->credit >= alarm->interval;
    alarm->credit -= owed ? alarm->interval : 0;
    return owed;
}

/* Under Wine, a new thread can be listed and opened before it has an environment block. */
static bool has_begun(const struct seat *seat, struct alarm *alarm)
{
    if (alarm->block || seat->process != pcs_os_own_process())
        return true;
    alarm->block = pcs_thread_block(alarm->thread);
    return alarm->block != NULL;
}

static void look_at(const struct seat *seat, struct alarm *alarm, uint64_t now)
{
    if (!has_begun(seat, alarm) || !alarm->due) {
        time_used(seat, alarm, now);
        alarm->ran_at = now;
        alarm->due = now + alarm->interval;
        return;
    }
    uint64_t step = alarm->interval;
    bool owed = true;
    if (alarm->wall) {
        alarm->elapsed += now - alarm->ran_at;
        alarm->ran_at = now;
    } else {
        owed = is_owed_by_cpu_time(seat, alarm, now);
        step -= least(alarm->credit, step - least(step, LOOK_NS));
    }
    alarm->due = alarm->due + step > now ? alarm->due + step : now + step;
    if (owed && now < alarm->rest_until)
        alarm->skipped++;
    else if (owed)
        interrupt(seat, alarm);
}

static void free_alarm(struct alarm *alarm)
{
    CloseHandle(alarm->thread);
    free(alarm);
}

static void adopt_arrivals(struct seat *seat)
{
    for (struct alarm *next, *alarm = atomic_exchange(&seat->arrivals, NULL); alarm; alarm = next) {
        next = alarm->next;
        alarm->next = seat->alarms;
        seat->alarms = alarm;
    }
}

/* Returns when the next alarm is due. */
static uint64_t go_round(struct seat *seat)
{
    uint64_t due = PCS_NEVER;
    adopt_arrivals(seat);
    for (struct alarm *alarm, **link = &seat->alarms; (alarm = *link) && !seat->stopping;) {
        if (alarm->closed) {
            *link = alarm->next;
            free_alarm(alarm);
            continue;
        }
        uint64_t now = pcs_os_now();
        if (now >= alarm->due)
            look_at(seat, alarm, now);
        due = least(due, alarm->due);
        link = &alarm->next;
    }
    return due;
}

static DWORD WINAPI run(void *argument)
{
    struct seat *seat = argument;
    ULONG64 cycles;
    SetThreadPriority(GetCurrentThread(), THREAD_PRIORITY_HIGHEST);
    seat->has_cycles = QueryThreadCycleTime(GetCurrentThread(), &cycles) && cycles;
    seat->first_ns = pcs_os_now();
    seat->first_cycles = __rdtsc();
    uint64_t check = 0;
    while (!seat->stopping && !pcs_only_helpers_are_left(&check)) {
        uint64_t due = least(go_round(seat), check);
        uint64_t now = pcs_os_now();
        /* A negative time is relative. */
        LARGE_INTEGER wait = {.QuadPart =
                                  -1 - (LONGLONG)((due - least(due, now)) / PCS_NS_PER_UNIT)};
        SetWaitableTimer(seat->timer, &wait, 0, NULL, NULL, FALSE);
        WaitForMultipleObjects(2, (HANDLE[]){seat->news, seat->timer}, FALSE, INFINITE);
    }
    return 0;
}

/* ---- Seats ---- */

bool pcs_os_signal_ok(int signal)
{
    return signal == 0;
}

static void vacate(struct seat *seat)
{
    adopt_arrivals(seat);
    for (struct alarm *next; seat->alarms; seat->alarms = next) {
        next = seat->alarms->next;
        free_alarm(seat->alarms);
    }
    HANDLE handles[] = {seat->held, seat->timer, seat->news};
    for (size_t i = 0; i < PCS_COUNT(handles); i++)
        if (handles[i])
            CloseHandle(handles[i]);
    seat->held = seat->timer = seat->news = NULL;
    seat->stopping = false;
    seat->taken = false;
}

static pcslot_status furnish(struct seat *seat)
{
    pcslot_status status = pcs_process_open(seat->process, 0, &seat->held);
    if (status != PCSLOT_OK)
        return status;
    seat->hold_exit = pcs_ntdll("RtlAcquirePebLock");
    seat->allow_exit = pcs_ntdll("RtlReleasePebLock");
    BOOL narrow = FALSE; /* a 32-bit process has its registers elsewhere */
    if (!seat->hold_exit || !seat->allow_exit || (IsWow64Process(seat->held, &narrow) && narrow))
        return PCSLOT_ERR_UNSUPPORTED;
    seat->news = CreateEventW(NULL, FALSE, FALSE, NULL);
    seat->timer = CreateWaitableTimerExW(NULL, NULL, HIGH_RESOLUTION_TIMER, TIMER_ALL_ACCESS);
    if (!seat->timer) /* before Windows 10, version 1803 */
        seat->timer = CreateWaitableTimerW(NULL, FALSE, NULL);
    seat->interrupter = seat->news && seat->timer ? pcs_helper_spawn(run, seat) : NULL;
    return seat->interrupter ? PCSLOT_OK : PCSLOT_ERR_SYSTEM;
}

pcslot_status pcs_os_listen(pcs_id process, int signal, bool wants_perf, pcs_listener_fn listener,
                            void *data, unsigned *seat)
{
    (void)signal;
    (void)wants_perf;
    unsigned number = 0;
    while (number < PCSLOT_MAX_SAMPLERS && atomic_exchange(&seats[number].taken, true))
        number++;
    if (number == PCSLOT_MAX_SAMPLERS)
        return PCSLOT_ERR_LIMIT;
    struct seat *chosen = &seats[number];
    chosen->process = process;
    chosen->listener = listener;
    chosen->data = data;
    pcslot_status status = furnish(chosen);
    if (status == PCSLOT_OK)
        *seat = number;
    else
        vacate(chosen);
    return status;
}

void pcs_os_unlisten(unsigned seat)
{
    struct seat *chosen = &seats[seat];
    chosen->stopping = true;
    SetEvent(chosen->news);
    pcs_helper_join(chosen->interrupter);
    vacate(chosen);
}

/* A walk's handler belongs to its frame, so the host can neither block it nor replace it. */
void pcs_os_note_fault_handlers(void)
{
}

bool pcs_os_faults_are_blocked(const struct pcs_interruption *interruption)
{
    (void)interruption;
    return false;
}

bool pcs_os_faults_are_diverted(void)
{
    return false;
}

/* ---- Probes ---- */

pcslot_status pcs_os_alarm_open(struct pcs_probe *probe, unsigned seat, pcs_id thread, bool wall,
                                uint64_t interval)
{
    struct seat *chosen = &seats[seat];
    HANDLE handle;
    pcslot_status status = pcs_thread_open(
        chosen->process, thread,
        THREAD_SUSPEND_RESUME | THREAD_GET_CONTEXT | THREAD_QUERY_INFORMATION, &handle);
    if (status != PCSLOT_OK)
        return status;
    bool usable = !pcs_is_helper(handle);
    struct alarm *alarm = usable ? malloc(sizeof *alarm) : NULL;
    if (!alarm) {
        CloseHandle(handle);
        return usable ? PCSLOT_ERR_NO_MEMORY : PCSLOT_ERR_NO_PROCESS;
    }
    *alarm = (struct alarm){.thread = handle, .id = thread, .wall = wall, .interval = interval};
    *probe = (struct pcs_probe){.source = PCSLOT_SOURCE_SUSPENSION, .pages = alarm};
    while (!atomic_compare_exchange_weak(&chosen->arrivals, &alarm->next, alarm))
        continue;
    SetEvent(chosen->news);
    return PCSLOT_OK;
}

void pcs_os_probe_close(struct pcs_probe *probe)
{
    if (probe->source)
        ((struct alarm *)probe->pages)->closed = true;
    probe->source = 0;
}

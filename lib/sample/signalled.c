/* A sampler's listener, where it runs in a signal handler: decides whether the thread can afford a
 * sample, in time and in stack. It takes no lock, and rarely makes a system call. */
#include "base/thread.h"
#include "sample/sampler.h"
#include "stack/stacks.h"

/* A walk that decodes unwind information, and the signal frame of a fault in it. */
#define WALK_ROOM ((uintptr_t)16 << 10)
#define USUAL_STACK_SIZE ((uintptr_t)8 << 20)
#define PROBES_PER_SAMPLE 16
/* The gaps between readings of a thread's clock double until they are so many interruptions. */
#define TICKS_PER_READING 64u

struct pace {
    uint32_t epoch;
    uint32_t ticks; /* since the last reading */
    uint64_t reading;
};

static PCS_THREAD_LOCAL struct {
    pcs_id id;
    bool was_slow; /* the last sample */
    uint64_t rest_until;
    uintptr_t room_low; /* stack that was seen to be there */
    uintptr_t room_high;
    uintptr_t own_top; /* of the thread's own stack, which is mapped from `own_low` up */
    uintptr_t own_low;
    bool own_low_is_final;
    struct pace paces[PCSLOT_MAX_SAMPLERS]; /* by seat */
} self;

static void measure_rate(pcslot_sampler *sampler, uint64_t now)
{
    struct pace *pace = &self.paces[sampler->seat];
    uint32_t epoch = PCS_RELAXED(&sampler->epoch);
    bool first = pace->epoch != epoch;
    if (!first && ++pace->ticks < TICKS_PER_READING &&
        pace->ticks < PCS_RELAXED(&sampler->timed_ticks))
        return;
    uint64_t reading =
        sampler->options.flags & PCSLOT_SAMPLER_WALL_TIME ? now : pcs_os_thread_time();
    if (first) {
        self.id = pcs_os_own_thread(); /* it differs in a forked child, and so does the epoch */
    } else {
        pcs_tally(&sampler->timed_ticks, pace->ticks);
        pcs_tally(&sampler->timed_ns, reading - pace->reading);
    }
    *pace = (struct pace){.epoch = epoch, .reading = reading};
}

/* A stack whose extent is not known is taken to end at a guard page. */
static bool has_room(const struct pcs_interruption *interruption)
{
    uintptr_t here = (uintptr_t)__builtin_frame_address(0);
    uintptr_t low = (here - WALK_ROOM) & -(uintptr_t)PCS_PAGE;
    if (interruption->stack_low)
        return here - interruption->stack_low >= WALK_ROOM;
    uintptr_t fiber = pcs_stack_high(here);
    if (fiber)
        return pcs_stack_high(here - WALK_ROOM) == fiber;
    if (low >= self.room_low && here <= self.room_high)
        return true;
    for (uintptr_t page = low; page < here; page += PCS_PAGE)
        if (!pcs_os_readable((void *)page))
            return false;
    bool joins = low <= self.room_high && here >= self.room_low;
    self.room_low = joins && self.room_low < low ? self.room_low : low;
    self.room_high = joins && self.room_high > here ? self.room_high : here;
    return true;
}

/* The top of the thread's own stack if it was interrupted there, and not on some other, else 0. */
static uintptr_t own_stack_top(const struct pcs_interruption *interruption)
{
    uintptr_t here = (uintptr_t)__builtin_frame_address(0);
    if (!self.own_top)
        self.own_low = self.own_top = pcs_os_own_stack_top();
    if (interruption->stack_low || self.own_top - here > USUAL_STACK_SIZE)
        return 0;
    for (int i = 0; i < PROBES_PER_SAMPLE && here < self.own_low && !self.own_low_is_final; i++) {
        uintptr_t page = (self.own_low - 1) & -(uintptr_t)PCS_PAGE;
        if (pcs_os_readable((void *)page))
            self.own_low = page;
        else
            self.own_low_is_final = true;
    }
    return here >= self.own_low ? self.own_top : 0;
}

static void take_sample(pcslot_sampler *sampler, const struct pcs_interruption *interruption,
                        uint64_t now)
{
    struct pcs_capture request = {
        .interruption = interruption,
        .thread = pcs_os_thread_self(),
        .id = self.id,
        .tag = PCS_RELAXED(&PCS_OWN(pcs_tag)),
        .time = now,
        .transitions = pcs_own_transitions(),
        .stack_top = own_stack_top(interruption),
        .cramped = !has_room(interruption),
    };
    pcs_sampler_take(sampler, &request);
}

void pcs_sampler_interrupt(const struct pcs_interruption *interruption, void *data)
{
    pcslot_sampler *sampler = data;
    if (!pcs_sampler_is_listening(sampler))
        return;
    uint64_t start = pcs_os_now();
    measure_rate(sampler, start);
    if (start < self.rest_until) {
        pcs_sampler_skip(sampler);
        return;
    }
    uint64_t cpu_start = self.was_slow ? pcs_os_thread_time() : 0;
    take_sample(sampler, interruption, start);
    uint64_t end = pcs_os_now();
    pcs_tally(&sampler->handler_ns, end - start);
    /* A thread whose samples take longer than the interval would never run again. One that seems
     * slow may only have been preempted, so the next is timed by the dearer CPU clock. */
    uint64_t most = PCS_RELAXED(&sampler->targets.interval) / 2;
    self.was_slow = end - start > most;
    uint64_t cost = self.was_slow && cpu_start ? pcs_os_thread_time() - cpu_start : 0;
    if (cost > most)
        self.rest_until = end + cost;
}

/* What sampling costs a thread at depth 64, beside gperftools' CPU profiler.
 *
 * A slowdown of a fraction of a percent is lost in the noise of two timed runs. So the thread does
 * nothing but read the clock, and adds up the gaps: all the time that interrupts, the kernel and
 * handlers take from it. Time in which other processes ran is then taken off, by the CPU clock,
 * and the time of the process's other threads is added. */
#include "bench.h"

#include <gperftools/profiler.h>
#include <string.h>
#include <time.h>

#define DEPTH 64
#define GAP_NS 250 /* several times a reading of the clock */
#define MAX_ROUNDS 15

struct cost {
    double percent; /* of the thread's time */
    double hertz;
    double handler_percent;
};

static double run_ns;
static double own_ns;  /* the thread's CPU time in the last run */
static double lost_ns; /* the process's CPU time in it that did not go to the loop */

static double process_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static void watch_the_clock(void)
{
    double process = process_ns();
    double thread = cpu_ns();
    double useful = 0;
    for (double last = now_ns(); useful < run_ns;) {
        double now = now_ns();
        useful += now - last < GAP_NS || quick ? now - last : 0;
        last = now;
        if (quick && useful >= run_ns && cpu_ns() - thread < run_ns)
            useful /= 2;
    }
    own_ns = cpu_ns() - thread;
    lost_ns = process_ns() - process - useful;
}

static struct cost cost_of(double samples, double handler_ns)
{
    return (struct cost){100 * lost_ns / run_ns, samples * 1e9 / own_ns, 100 * handler_ns / own_ns};
}

static struct cost alone(void)
{
    at_depth(DEPTH, watch_the_clock);
    return cost_of(0, 0);
}

static struct cost under_gperftools(void)
{
    struct ProfilerState state;
    CHECK(ProfilerStart("gperftools.profile"));
    at_depth(DEPTH, watch_the_clock);
    ProfilerGetCurrentState(&state);
    ProfilerStop();
    CHECK(state.samples_gathered > 0);
    return cost_of(state.samples_gathered, 0);
}

static pcslot_status count_deep(const pcslot_sample *sample, void *count)
{
    *(uint64_t *)count += sample->frame_count > DEPTH && sample->status == PCSLOT_END;
    return PCSLOT_OK;
}

static struct cost under_pcslot(uint64_t interval_ns)
{
    pcslot_sampler_options options = {.size = sizeof options,
                                      .flags = PCSLOT_SAMPLER_ALL_THREADS,
                                      .interval_ns = interval_ns,
                                      .buffer_size = 8 << 20};
    pcslot_sampler_stats stats = {.size = sizeof stats};
    pcslot_sampler *sampler;
    uint64_t deep = 0;
    CHECK_OK(pcslot_sampler_create(&options, &sampler));
    CHECK_OK(pcslot_sampler_start(sampler));
    at_depth(DEPTH, watch_the_clock);
    CHECK_OK(pcslot_sampler_stop(sampler));
    double start = cpu_ns();
    CHECK_OK(pcslot_sampler_read(sampler, count_deep, &deep));
    lost_ns += cpu_ns() - start;
    CHECK_OK(pcslot_sampler_get_stats(sampler, &stats));
    CHECK(deep > stats.samples / 2 && !stats.dropped && !stats.overflowed);
    pcslot_sampler_destroy(sampler);
    return cost_of((double)stats.samples, (double)stats.handler_ns);
}

enum {
    GPERFTOOLS,
    SAME_RATE,
    ABOVE_RATE,
    ONE_KHZ,
    TEN_KHZ,
    WAYS
};

int main(int argc, char **argv)
{
    static const char *const names[WAYS] = {"gperftools", "pcslot, at the same rate",
                                            "pcslot, just above it, which needs perf events",
                                            "pcslot, asked for 1 kHz", "pcslot, asked for 10 kHz"};
    bench_start(argc, argv);
    struct timespec tick; /* gperftools gets one sample for each */
    CHECK(clock_getres(CLOCK_MONOTONIC_COARSE, &tick) == 0);
    uint64_t tick_ns = (uint64_t)tick.tv_nsec;
    size_t rounds = quick ? 1 : MAX_ROUNDS;
    run_ns = quick ? 60e6 : 250e6;
    double slowdown[WAYS][MAX_ROUNDS];
    double hertz[WAYS][MAX_ROUNDS];
    double handler[MAX_ROUNDS];
    for (size_t round = 0; round < rounds; round++) {
        double idle = alone().percent;
        struct cost costs[WAYS];
        costs[GPERFTOOLS] = under_gperftools();
        costs[SAME_RATE] = under_pcslot(tick_ns);
        costs[ABOVE_RATE] = under_pcslot(tick_ns - 1);
        costs[ONE_KHZ] = under_pcslot(1000000);
        costs[TEN_KHZ] = under_pcslot(100000);
        handler[round] = costs[ONE_KHZ].handler_percent;
        for (int way = 0; way < WAYS; way++) {
            slowdown[way][round] = costs[way].percent - idle;
            hertz[way][round] = costs[way].hertz;
        }
    }
    table("Sampling a busy thread at depth 64", "% slowdown");
    for (int way = 0; way < WAYS; way++) {
        char name[80];
        snprintf(name, sizeof name, "%s (got %.0f Hz)", names[way], median(hertz[way], rounds));
        row(name, median(slowdown[way], rounds));
    }
    ratio("Sampling at the same rate, against gperftools", median(slowdown[GPERFTOOLS], rounds),
          median(slowdown[SAME_RATE], rounds), 1);
    table("Sampling at depth 64", "% of the time");
    limit("The sampler's signal handler at 1 kHz", median(handler, rounds), 0.2);
    return 0;
}

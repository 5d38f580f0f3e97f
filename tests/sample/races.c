/* Every sample that is counted is read once and whole, whatever the other threads do. */
#include "work.h"

#include <stdatomic.h>

#define WORKERS 3u

static pcslot_sampler *sampler;
static pcslot_buckets *buckets;
static _Atomic bool done;
static _Atomic uint64_t taken;
static _Atomic uint64_t thread_ids[WORKERS + 1];
static uint64_t last_times[WORKERS + 1];

static pcslot_status take(const pcslot_sample *sample, void *unused)
{
    (void)unused;
    CHECK(sample->tag <= WORKERS && sample->frame_count > 0);
    for (size_t i = 0; i < sample->frame_count; i++)
        frame_of(sample, i);
    if (sample->tag) {
        CHECK(sample->thread_id == thread_ids[sample->tag]);
        CHECK(sample->time_ns > last_times[sample->tag]);
        last_times[sample->tag] = sample->time_ns;
    }
    taken++;
    return PCSLOT_OK;
}

static void either(pcslot_status status, pcslot_status allowed)
{
    CHECK_STATUS(status == allowed ? PCSLOT_OK : status, PCSLOT_OK);
}

static void *work(void *argument)
{
    uint32_t tag = (uint32_t)(uintptr_t)argument;
    thread_ids[tag] = (uint64_t)gettid();
    pcslot_thread_set_tag(tag);
    for (unsigned round = tag; !done; round++) {
        spin(1);
        either(pcslot_sampler_read(sampler, take, NULL), PCSLOT_ERR_BUSY);
        uint32_t count;
        CHECK_OK(pcslot_buckets_read(buckets, 0, 1, &count));
        uint64_t interval = PCSLOT_MIN_INTERVAL + round % 100;
        if (round % 7 == 0) {
            CHECK_OK(pcslot_sampler_set_interval(sampler, interval));
            CHECK_OK(pcslot_buckets_set_interval(buckets, 10 * interval));
        } else if (round % 23 == 0) {
            either(pcslot_sampler_stop(sampler), PCSLOT_ERR_STATE);
            either(pcslot_buckets_stop(buckets), PCSLOT_ERR_STATE);
        }
        either(pcslot_sampler_start(sampler), PCSLOT_ERR_RUNNING);
        either(pcslot_buckets_start(buckets), PCSLOT_ERR_RUNNING);
        done = done || taken > 1500;
    }
    return NULL;
}

int main(void)
{
    pcslot_buckets_options options = {sizeof options, 0, 0, (size_t)1 << 47, 32, 0, 0};
    CHECK_OK(pcslot_buckets_create(&options, &buckets));
    sampler = create_sampler((pcslot_sampler_options){
        .flags = PCSLOT_SAMPLER_ALL_THREADS | PCSLOT_SAMPLER_WALL_TIME, .buffer_size = 8192});
    pthread_t threads[WORKERS];
    for (uintptr_t i = 0; i < WORKERS; i++)
        threads[i] = spawn(work, (void *)(i + 1));
    for (size_t i = 0; i < WORKERS; i++)
        join(threads[i]);
    either(pcslot_sampler_stop(sampler), PCSLOT_ERR_STATE);
    CHECK_OK(pcslot_sampler_read(sampler, take, NULL));
    CHECK(sampler_stats(sampler).samples == taken);
    pcslot_sampler_destroy(sampler);
    pcslot_buckets_destroy(buckets);
    CHECK(perf_events() == 0);
    puts("consistent");
    return 0;
}

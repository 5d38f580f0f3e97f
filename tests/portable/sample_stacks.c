/* The stack sampler: what a sample holds, whom it samples, and how it ends. */
#include "portable/sample.h"

#define TAG (PCSLOT_TAG_USER + 5)
#define ENOUGH 20

static pcslot_code caller;
static pcslot_code spinner;

/* ---- What a sample holds ---- */

static void *expected[64]; /* the backtrace of the function that calls the spinner */
static int expected_count;
static _Atomic int returns;

static void count_return(pcslot_return *ret, void *data)
{
    (void)ret;
    (void)data;
    returns++;
}

static NOINLINE intptr_t spin_hooked(void *data)
{
    struct worker *worker = data;
    expected_count = pcslot_backtrace(expected, COUNT(expected));
    CHECK(pcslot_hook_return(OWN_SLOT(), count_return, NULL) == 0);
    pcslot_thread_set_tag(TAG);
    worker->id = own_thread();
    intptr_t result = worker->spin((void *)&worker->finish, NULL);
    NO_TAIL_CALL();
    return result;
}

static void work_deep(void *worker)
{
    CHECK(entry_of(caller)(worker, spin_hooked) == 8);
}

struct tally {
    const struct worker *worker;
    _Atomic int count;
};

static pcslot_status check_whole(const pcslot_sample *sample, void *data)
{
    struct tally *tally = data;
    pcslot_sample_frame top = frame_of(sample, 0);
    if (sample->thread != tally->worker->id || top.code != spinner)
        return PCSLOT_OK;
    CHECK(top.kind == PCSLOT_FRAME_GENERATED && top.flags & PCSLOT_FRAME_INTERRUPTED);
    CHECK(top.base == (uintptr_t)entry_of(spinner) && strcmp(top.name, "scrap") == 0);
    CHECK(sample->tag == TAG && sample->status == PCSLOT_END && sample->thread_id);
    CHECK(sample->frame_count == (uint32_t)expected_count + 1);
    CHECK(strcmp(frame_of(sample, 1).name, "") == 0);
    CHECK(frame_of(sample, 2).code == caller && frame_of(sample, 2).flags & PCSLOT_FRAME_HOOKED);
    for (int i = 1; i < expected_count; i++)
        CHECK(frame_of(sample, (size_t)i + 1).pc == (uintptr_t)expected[i]);
    uintptr_t words[16];
    size_t count;
    CHECK_OK(pcslot_sample_get_stack(sample, words, COUNT(words), &count));
    bool found = !count;
    while (count--)
        found |= words[count] == frame_of(sample, 1).pc;
    CHECK(found);
    tally->count++;
    return PCSLOT_OK;
}

/* Two samplers at once: one into its buffer, one to a callback. */
static void contents(void)
{
    struct worker worker;
    start_worker(&worker, work_deep, entry_of(spinner));
    struct tally buffered = {&worker, 0};
    struct tally direct = {&worker, 0};
    pcslot_sampler *one = start_sampler((pcslot_sampler_options){.stack_words = 16}, worker.id);
    pcslot_sampler *two = start_sampler(
        (pcslot_sampler_options){.on_sample = check_whole, .data = &direct}, worker.id);
    AWAIT(pcslot_sampler_read(one, check_whole, &buffered) == PCSLOT_OK &&
          buffered.count >= ENOUGH && direct.count >= ENOUGH);
    pcslot_sampler_stats stats = stats_of(one);
    CHECK(stats.threads == 1 && !stats.dropped && stats.rate_hz > 0 && stats.handler_ns);
    CHECK((stats.sources == PCSLOT_SOURCE_SUSPENSION) == ON_WINDOWS);
    pcslot_sampler_destroy(one);
    pcslot_sampler_destroy(two);
    finish_worker(&worker);
    CHECK(returns == 1);
}

/* With nothing generated or hooked, the sampler takes a shorter way once its rules are cached. */
static NOINLINE void spin_natively(void *data)
{
    struct worker *worker = data;
    expected_count = pcslot_backtrace(expected, COUNT(expected));
    worker->id = own_thread();
    while (!worker->finish)
        continue;
}

static pcslot_status check_native(const pcslot_sample *sample, void *data)
{
    uint32_t most = *(uint32_t *)data;
    bool whole = most >= (uint32_t)expected_count;
    CHECK(sample->status == (whole ? PCSLOT_END : PCSLOT_ERR_LIMIT));
    CHECK(sample->frame_count == (whole ? (uint32_t)expected_count : most));
    CHECK(frame_of(sample, 0).flags == PCSLOT_FRAME_INTERRUPTED && sample->tag == PCSLOT_TAG_NONE);
    for (uint32_t i = 1; i < sample->frame_count; i++) {
        pcslot_sample_frame frame = frame_of(sample, i);
        CHECK(frame.pc == (uintptr_t)expected[i] && frame.name && !frame.flags);
    }
    return PCSLOT_OK;
}

static void native_stacks(void)
{
    struct worker worker;
    start_worker(&worker, spin_natively, NULL);
    for (uint32_t most = (uint32_t)expected_count - 1; most <= (uint32_t)expected_count + 1;
         most += 2) {
        pcslot_sampler *sampler =
            start_sampler((pcslot_sampler_options){.max_frames = most}, worker.id);
        AWAIT(stats_of(sampler).samples >= ENOUGH);
        CHECK_OK(pcslot_sampler_read(sampler, check_native, &most));
        pcslot_sampler_destroy(sampler);
    }
    finish_worker(&worker);
}

/* ---- Managed frames only, from the sampled thread's transition records ---- */

static NOINLINE intptr_t spin_after_exit(void *data)
{
    static pcslot_transition *newest;
    struct worker *worker = data;
    pcslot_transition record;
    CHECK_OK(pcslot_transition_exit(&newest, &record, NULL));
    pcslot_thread_set_transitions(&newest);
    worker->id = own_thread();
    while (!worker->finish)
        continue;
    pcslot_thread_set_transitions(NULL);
    pcslot_transition_pop(&newest, &record);
    return 0;
}

static void work_after_exit(void *worker)
{
    entry_of(caller)(worker, spin_after_exit);
}

static pcslot_status check_managed(const pcslot_sample *sample, void *data)
{
    (void)data;
    CHECK(sample->frame_count == 2 && !frame_of(sample, 0).code &&
          frame_of(sample, 1).code == caller);
    return PCSLOT_OK;
}

static void managed_only(void)
{
    struct worker worker;
    start_worker(&worker, work_after_exit, NULL);
    pcslot_sampler *sampler =
        start_sampler((pcslot_sampler_options){.flags = PCSLOT_SAMPLER_MANAGED_ONLY}, worker.id);
    AWAIT(stats_of(sampler).samples >= 5);
    CHECK_OK(pcslot_sampler_read(sampler, check_managed, NULL));
    pcslot_sampler_destroy(sampler);
    finish_worker(&worker);
}

/* ---- Whom it samples ---- */

static struct worker busy;
static struct worker idle;
static _Atomic int busy_samples;
static _Atomic int idle_samples;

static pcslot_status count_by_thread(const pcslot_sample *sample, void *data)
{
    (void)data;
    busy_samples += sample->thread == busy.id;
    idle_samples += sample->thread == idle.id;
    return PCSLOT_OK;
}

static void clocks(void)
{
    start_worker(&idle, work, NULL);
    pcslot_sampler_options options = {.flags = PCSLOT_SAMPLER_ALL_THREADS,
                                      .on_sample = count_by_thread};
    pcslot_sampler *sampler = start_sampler(options, 0);
    uint32_t threads = stats_of(sampler).threads;
    start_worker(&busy, work, entry_of(spinner));
    AWAIT(busy_samples >= 60);
    CHECK(stats_of(sampler).threads == threads + 1 && idle_samples < busy_samples / 3);
    finish_worker(&busy);
    AWAIT(stats_of(sampler).threads == threads);
    CHECK(!stats_of(sampler).missed_threads);
    pcslot_sampler_destroy(sampler);

    idle_samples = 0;
    options.flags = PCSLOT_SAMPLER_WALL_TIME;
    sampler = start_sampler(options, idle.id);
    AWAIT(idle_samples >= ENOUGH);
    CHECK_OK(pcslot_sampler_remove_thread(sampler, idle.id));
    CHECK_STATUS(pcslot_sampler_remove_thread(sampler, idle.id), PCSLOT_ERR_NOT_FOUND);
    CHECK(stats_of(sampler).threads == 0);
    pcslot_sampler_destroy(sampler);
    finish_worker(&idle);
}

static pcslot_status want_no_more(const pcslot_sample *sample, void *count)
{
    (void)sample;
    ++*(_Atomic int *)count;
    return PCSLOT_END;
}

static void controls(void)
{
    start_worker(&busy, work, entry_of(spinner));
    pcslot_sampler *sampler = start_sampler(
        (pcslot_sampler_options){.interval_ns = PCSLOT_MAX_INTERVAL, .buffer_size = 4096}, busy.id);
    _Atomic int count = 0;
    pcslot_sampler *once =
        start_sampler((pcslot_sampler_options){.on_sample = want_no_more, .data = &count}, busy.id);
    AWAIT(stats_of(once).threads == 0);
    CHECK(count == 1 && stats_of(sampler).samples == 0);
    pcslot_sampler_destroy(once);
    CHECK_OK(pcslot_sampler_set_interval(sampler, MS));
    AWAIT(stats_of(sampler).overflowed);
    CHECK_OK(pcslot_sampler_stop(sampler));
    uint64_t before = stats_of(sampler).overflowed;
    CHECK_OK(pcslot_sampler_start(sampler));
    AWAIT(stats_of(sampler).overflowed > before);

    pcslot_sampler *more[PCSLOT_MAX_SAMPLERS];
    for (int i = 1; i < PCSLOT_MAX_SAMPLERS; i++)
        more[i] = start_sampler((pcslot_sampler_options){0}, 0);
    CHECK_OK(pcslot_sampler_create(NULL, &more[0]));
    CHECK_STATUS(pcslot_sampler_start(more[0]), PCSLOT_ERR_LIMIT);
    pcslot_sampler_destroy(sampler);
    CHECK_OK(pcslot_sampler_start(more[0]));
    for (int i = 0; i < PCSLOT_MAX_SAMPLERS; i++)
        pcslot_sampler_destroy(more[i]);
    finish_worker(&busy);
}

/* ---- How it ends ---- */

static const pcslot_sampler_options eager = {
    .flags = PCSLOT_SAMPLER_WALL_TIME | PCSLOT_SAMPLER_ALL_THREADS, .interval_ns = MS / 4};

static void exit_at_once(void)
{
    pcslot_sampler *sampler = start_sampler(eager, 0);
    AWAIT(stats_of(sampler).samples >= 3);
}

/* Each of the library's threads must know that the others are not the program's. */
static void leave_helpers_behind(void)
{
    start_sampler(eager, 0);
    CHECK_OK(pcslot_events_configure("perfmap, attach", NULL, 0));
    exit_thread();
}

int main(int argc, char **argv)
{
    (void)argc;
    static const struct role exits = {"exits", exit_at_once};
    static const struct role leaves = {"leaves", leave_helpers_behind};
    play_if_child(argv, &exits);
    play_if_child(argv, &leaves);
    CHECK(ends_well(start_child(&exits)));
    if (getenv("PCSLOT_TEST_EMULATOR"))
        puts("not the last thread's exit: the emulator has a thread of its own");
    else
        CHECK(ends_well(start_child(&leaves)));
    caller = add_scrap(&calling, 0);
    spinner = add_scrap(&spinning, 256);
    contents();
    native_stacks();
    managed_only();
    clocks();
    controls();
    return 0;
}

/* The bucket profiler, on this process and on another. */
#include "portable/sample.h"

#include <inttypes.h>

#define SHIFT 8
#define ENOUGH 20

static void own_threads(void)
{
    struct worker inside;
    struct worker outside;
    pcslot_buckets_options options = {.start = code_place(0), .length = 3 << SHIFT, .shift = SHIFT};
    pcslot_buckets *buckets = create_buckets(options);
    options.max_count = 3;
    pcslot_buckets *small = create_buckets(options);
    CHECK_OK(pcslot_buckets_start(buckets));
    CHECK_STATUS(pcslot_buckets_start(buckets), PCSLOT_ERR_RUNNING);
    CHECK_OK(pcslot_buckets_start(small));
    start_worker(&inside, work, entry_of(add_scrap(&spinning, 1 << SHIFT)));
    start_worker(&outside, work, entry_of(add_scrap(&spinning, 3 << SHIFT)));
    AWAIT(count_of(buckets, 1) >= ENOUGH && totals_of(buckets).outside >= ENOUGH &&
          totals_of(small).inside > 3);
    CHECK(count_of(small, 1) == 3);
    pcslot_buckets_destroy(small);
    finish_worker(&outside);

    CHECK_OK(pcslot_buckets_stop(buckets));
    uint32_t count = count_of(buckets, 1);
    CHECK(totals_of(buckets).inside == count && !count_of(buckets, 0) && !count_of(buckets, 2));
    CHECK_OK(pcslot_buckets_start(buckets));
    CHECK_OK(pcslot_buckets_set_interval(buckets, 2 * MS));
    AWAIT(count_of(buckets, 1) > count);
    CHECK_OK(pcslot_buckets_stop(buckets));
    CHECK_OK(pcslot_buckets_clear(buckets));
    CHECK(!count_of(buckets, 1) && !totals_of(buckets).inside);
    pcslot_buckets_destroy(buckets);
    finish_worker(&inside);
}

/* Says where its code is, and starts to spin there on a new thread when it is told to. */
static void be_profiled(void)
{
    char line[32];
    struct worker worker;
    scrap_fn spin = entry_of(add_scrap(&spinning, 0));
    snprintf(line, sizeof line, "%" PRIuPTR "\n", (uintptr_t)spin);
    write_file("address", line);
    AWAIT(*contents_of("go"));
    start_worker(&worker, work, spin);
    AWAIT(*contents_of("stop"));
    finish_worker(&worker);
}

static const struct role subject = {"subject", be_profiled};

static void other_process(void)
{
    struct child child = start_child(&subject);
    AWAIT(strchr(contents_of("address"), '\n'));
    pcslot_buckets_options options = {.size = sizeof options,
                                      .pid = child.pid,
                                      .start = strtoull(contents_of("address"), NULL, 10),
                                      .length = spinning.size,
                                      .shift = SHIFT};
    pcslot_buckets *buckets = create_buckets(options);
    pcslot_status status = pcslot_buckets_start(buckets);
    bool refused =
        !ON_WINDOWS && (status == PCSLOT_ERR_PERMISSION || status == PCSLOT_ERR_UNSUPPORTED);
    write_file("go", "go");
    if (refused) {
        puts("not another process: perf events are not allowed here");
    } else {
        CHECK_OK(status);
        AWAIT(count_of(buckets, 0) >= ENOUGH);
        CHECK(totals_of(buckets).threads >= 2);
    }
    write_file("stop", "stop");
    CHECK(ends_well(child));
    if (!refused) {
        CHECK(totals_of(buckets).threads == 0 && count_of(buckets, 0) >= ENOUGH);
        CHECK_OK(pcslot_buckets_stop(buckets));
    }
    CHECK_STATUS(pcslot_buckets_start(buckets), PCSLOT_ERR_NO_PROCESS);
    pcslot_buckets_destroy(buckets);
    options.pid = INT32_MAX - 3;
    CHECK_STATUS(pcslot_buckets_create(&options, &buckets), PCSLOT_ERR_NO_PROCESS);
}

int main(int argc, char **argv)
{
    (void)argc;
    play_if_child(argv, &subject);
    other_process();
    own_threads();
    return 0;
}

/* /proc/PID/stat, which has a process's start time after a name that may hold anything. */
#include "fuzz.h"

#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    pcslot_buckets_options options = {
        .size = sizeof options, .pid = getppid(), .length = 1, .shift = 2};
    pcslot_buckets *buckets = NULL;
    serve_as("stat", (struct input){data, size});
    pcslot_status status = pcslot_buckets_create(&options, &buckets);
    REQUIRE(times_served && (status == PCSLOT_OK || status == PCSLOT_ERR_NO_PROCESS));
    pcslot_buckets_destroy(buckets);

    /* The second sink asks whether the first one's file is older than the process. */
    pcslot_sink_desc desc = {.size = sizeof desc, .kind = PCSLOT_SINK_PERF_MAP, .directory = "."};
    char path[32];
    times_served = 0;
    for (int i = 0; i < 2; i++) {
        pcslot_sink sink;
        REQUIRE(pcslot_sink_add(&desc, &sink) == PCSLOT_OK &&
                pcslot_sink_remove(sink) == PCSLOT_OK);
    }
    snprintf(path, sizeof path, "perf-%d.map", getpid());
    REQUIRE(times_served && unlink(path) == 0);
    return 0;
}

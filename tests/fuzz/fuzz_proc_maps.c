/* /proc/PID/maps, as the library and `pcslot buckets` read it. Both readers are private to their
 * files, and the library remembers its answer, so the files are included. */
#include "fuzz.h"

/* NOLINTBEGIN(bugprone-suspicious-include) */
#include "../tools/buckets.c"
#include "os/posix/memory.c"
/* NOLINTEND(bugprone-suspicious-include) */

#include <sys/resource.h>

#define PROBE 0x200000001000
#define PROBE_LINE "\n200000001000-200000002000 --xp 00000000 00:00 0    [uprobes]\n"

void show_help(void)
{
    abort();
}

static void serve_text(const char *text)
{
    serve_as("maps", (struct input){(const uint8_t *)text, strlen(text)});
}

/* Neither a file's name nor a passing want of descriptors may decide the answer for good. */
int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    (void)argc, (void)argv;
    struct rlimit limit;
    serve_text("200000000000-200000001000 r-xp 00000000 08:01 7    /a [uprobes]\n");
    REQUIRE(!pcs_os_is_return_probe(PROBE - PAGE));
    serve_text(PROBE_LINE);
    REQUIRE(getrlimit(RLIMIT_NOFILE, &limit) == 0);
    REQUIRE(setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, limit.rlim_max}) == 0);
    REQUIRE(!pcs_os_is_return_probe(PROBE));
    REQUIRE(setrlimit(RLIMIT_NOFILE, &limit) == 0 && pcs_os_is_return_probe(PROBE));
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct input input = {data, size};
    serve_as("maps", input);
    pcslot_status status = find_mapping(PROBE, " [uprobes]");
    REQUIRE(status == PCSLOT_ERR_NOT_FOUND || memmem(data, size, " [uprobes]\n", 11));

    /* Whatever comes before, the line is found. With it, the tool has no reason to exit. */
    char *longer = malloc(size + sizeof PROBE_LINE);
    REQUIRE(longer);
    memcpy(mempcpy(longer, data, size), PROBE_LINE, sizeof PROBE_LINE);
    serve_as("maps", (struct input){(uint8_t *)longer, size + sizeof PROBE_LINE - 1});
    free(longer);
    REQUIRE_OK(find_mapping(PROBE, " [uprobes]"));
    read_mappings(getpid());
    REQUIRE(times_served == 2 && strcmp(mappings[mapping_count - 1].path, "[uprobes]") == 0);
    while (mapping_count)
        free(mappings[--mapping_count].path);
    return 0;
}

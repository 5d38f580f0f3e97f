/* A slot that one of the kernel's return probes holds is unreachable, and is left alone. */
#include "tickets.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

extern const char __executable_start[];

static struct ticket below, refused;

static NOINLINE void probed(void)
{
    uintptr_t *slot = OWN_SLOT();
    uintptr_t probe = *slot;
    uintptr_t pc;
    CHECK(!pcslot_resolve(slot));
    CHECK_STATUS(pcslot_slot_get(slot, &pc), PCSLOT_ERR_UNREACHABLE);
    CHECK_STATUS(pcslot_slot_set(slot, 1), PCSLOT_ERR_UNREACHABLE);
    CHECK_STATUS(pcslot_hook_return(slot, punch, &refused), PCSLOT_ERR_UNREACHABLE);

    pcslot_iter iter;
    const pcslot_frame *frame;
    pcslot_hook hook = {.size = sizeof hook, .on_return = punch, .data = &refused};
    CHECK_OK(pcslot_iter_init(&iter, NULL));
    CHECK_OK(pcslot_iter_next(&iter, &frame));
    CHECK_STATUS(pcslot_hook_frame(frame, &hook), PCSLOT_ERR_UNREACHABLE);
    CHECK_STATUS(pcslot_iter_next(&iter, &frame), PCSLOT_ERR_UNREACHABLE);
    CHECK(pcslot_iter_error_pc(&iter) == probe && *slot == probe);
}

static void (*volatile call_probed)(void) = probed;

/* Optimised, it ends in a jump, so the probe lands on top of the hook. */
static NOINLINE void hook_and_jump(void)
{
    HOOK(&below);
    call_probed();
}

static int set_probe(void)
{
    char type[16] = "";
    FILE *file = fopen("/sys/bus/event_source/devices/uprobe/type", "r");
    if (!file)
        return -1;
    CHECK(fgets(type, sizeof type, file) && fclose(file) == 0);
    struct perf_event_attr attributes = {
        .type = (uint32_t)strtoul(type, NULL, 10),
        .size = sizeof attributes,
        .config = 1, /* a return probe */
        .uprobe_path = (uintptr_t) "/proc/self/exe",
        .probe_offset = (uintptr_t)probed - (uintptr_t)__executable_start,
    };
    return (int)syscall(SYS_perf_event_open, &attributes, 0, -1, -1, 0);
}

int main(void)
{
    int probe = set_probe();
    if (probe < 0) {
        printf("the kernel refuses a uretprobe: %s\n", strerror(errno));
        return errno == EACCES || errno == EPERM || errno == ENOENT || errno == ENOSYS ? 77 : 1;
    }
    call_probed();
    hook_and_jump();
    CHECK(REPORTED(below, PCSLOT_RETURNED));
    call_probed(); /* the slot has a spare record by now */
    uint64_t returns = 0;
    CHECK(read(probe, &returns, sizeof returns) == sizeof returns && returns == 3);
    CHECK(!refused.reports);
    puts("ok");
}

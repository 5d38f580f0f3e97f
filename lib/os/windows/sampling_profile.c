/* Histograms, from the kernel's profile objects: at each profile interrupt the kernel adds one to a
 * counter in our memory. Microsoft does not document the functions, and not every ntdll has them.
 *
 * The kernel's additions are not atomic, so the counters are never written here: each has a copy
 * that says how much was seen. The interval is one setting for the whole system, and only a
 * privileged process can change it. It is put back when the last histogram closes. */
#include "os/sampling.h"
#include "tasks_windows.h"

#include <stdlib.h>

#define PROFILE_TIME 0 /* the source that is a timer */
#define MAX_SHIFT 31u
#define MAX_COUNTERS ((size_t)1 << 22) /* they are locked in memory */

struct calls {
    LONG(NTAPI *create)
    (HANDLE *profile, HANDLE process, void *start, SIZE_T length, ULONG shift, ULONG *counters,
     ULONG size, int source, KAFFINITY processors);
    LONG(NTAPI *start)(HANDLE profile);
    LONG(NTAPI *stop)(HANDLE profile);
    LONG(NTAPI *set_interval)(ULONG interval, int source);
    LONG(NTAPI *query_interval)(int source, ULONG *interval);
};

struct part {
    HANDLE profile;
    bool started;
    uintptr_t start;
    uint32_t shift;
    size_t count;
    ULONG *counters; /* and then their copies */
};

struct histogram {
    struct pcs_histogram base;
    struct calls calls;
    struct pcs_histogram_request request;
    HANDLE process;
    bool shares_interval;
    struct part parts[3]; /* the range, and what lies below and above it */
};

static struct {
    struct pcs_latch latch;
    unsigned users;
    ULONG original;
    ULONG asked; /* for what is in effect, or 0 if that is the original */
} shared;

#define FIND(member, name) ((member) = (__typeof__(member))pcs_ntdll(name))

static bool find_calls(struct calls *calls)
{
    return FIND(calls->create, "NtCreateProfile") && FIND(calls->start, "NtStartProfile") &&
           FIND(calls->stop, "NtStopProfile") &&
           FIND(calls->set_interval, "NtSetIntervalProfile") &&
           FIND(calls->query_interval, "NtQueryIntervalProfile");
}

/* ---- The interval ---- */

/* 0 if the system has no such timer. */
static ULONG current_interval(const struct histogram *histogram)
{
    ULONG units = 0;
    return histogram->calls.query_interval(PROFILE_TIME, &units) >= 0 ? units : 0;
}

/* Under the latch. The system rounds it into a range of its own. */
static pcslot_status change_interval(struct histogram *histogram, uint64_t interval)
{
    uint64_t exact = (interval + PCS_NS_PER_UNIT / 2) / PCS_NS_PER_UNIT;
    ULONG units = exact < MAXDWORD ? (ULONG)exact : MAXDWORD;
    pcslot_status status = PCSLOT_OK;
    if (units != current_interval(histogram)) {
        if (shared.users > 1)
            status = units == shared.asked ? PCSLOT_OK : PCSLOT_ERR_BUSY;
        else if (histogram->calls.set_interval(units, PROFILE_TIME) < 0)
            status = PCSLOT_ERR_PERMISSION;
        else
            shared.asked = units;
    }
    histogram->base.interval = (uint64_t)current_interval(histogram) * PCS_NS_PER_UNIT;
    return status;
}

static pcslot_status set_interval(struct pcs_histogram *base, uint64_t interval)
{
    pcs_os_latch_take(&shared.latch);
    pcslot_status status = change_interval((struct histogram *)base, interval);
    pcs_os_latch_give(&shared.latch);
    return status;
}

static bool share_interval(struct histogram *histogram)
{
    pcs_os_latch_take(&shared.latch);
    if (!shared.users++)
        shared.original = current_interval(histogram);
    histogram->shares_interval = true;
    bool ok =
        shared.original && (change_interval(histogram, histogram->request.interval) == PCSLOT_OK ||
                            !histogram->request.insist);
    pcs_os_latch_give(&shared.latch);
    return ok;
}

static void leave_interval(const struct histogram *histogram)
{
    pcs_os_latch_take(&shared.latch);
    if (!--shared.users && shared.asked) {
        histogram->calls.set_interval(shared.original, PROFILE_TIME);
        shared.asked = 0;
    }
    pcs_os_latch_give(&shared.latch);
}

/* ---- The counters ---- */

/* Some versions of Windows count a pc at the very end of the range, one place past the last bucket,
 * and stop the machine if that is past the buffer. So there is a spare counter. */
static size_t counters_size(const struct part *part)
{
    return (part->count + 1) * sizeof *part->counters;
}

static bool create_part(const struct histogram *histogram, struct part *part, uintptr_t start,
                        uintptr_t end, uint32_t shift, KAFFINITY processors)
{
    if (start >= end)
        return true;
    part->start = start;
    part->shift = shift < MAX_SHIFT ? shift : MAX_SHIFT;
    part->count = ((end - start - 1) >> part->shift) + 1;
    if (part->count > MAX_COUNTERS || !(part->counters = pcs_os_map(2 * counters_size(part))))
        return false;
    HANDLE profile;
    if (histogram->calls.create(&profile, histogram->process, (void *)start, end - start,
                                part->shift, part->counters, (ULONG)counters_size(part),
                                PROFILE_TIME, processors) < 0)
        return false;
    part->profile = profile;
    return true;
}

static bool create_parts(struct histogram *histogram)
{
    const struct pcs_histogram_request *request = &histogram->request;
    /* It is 0 for a process that spans groups of processors, which one mask cannot name. */
    DWORD_PTR processors = 0;
    DWORD_PTR all;
    if (!GetProcessAffinityMask(histogram->process, &processors, &all) || !processors)
        return false;
    SYSTEM_INFO system;
    GetSystemInfo(&system);
    uintptr_t top = (uintptr_t)system.lpMaximumApplicationAddress + 1;
    uintptr_t start = request->start < top ? request->start : top;
    uintptr_t end = request->length < top - start ? start + request->length : top;
    struct part *parts = histogram->parts;
    return create_part(histogram, &parts[0], start, end, request->shift, processors) &&
           create_part(histogram, &parts[1], 0, start, MAX_SHIFT, processors) &&
           create_part(histogram, &parts[2], end, top, MAX_SHIFT, processors);
}

static bool start_parts(struct histogram *histogram)
{
    for (size_t i = 0; i < PCS_COUNT(histogram->parts); i++) {
        struct part *part = &histogram->parts[i];
        if (part->profile && !(part->started = histogram->calls.start(part->profile) >= 0))
            return false;
    }
    return true;
}

static void drain_part(const struct histogram *histogram, const struct part *part)
{
    const volatile ULONG *counters = part->counters;
    ULONG *seen = part->counters + part->count + 1;
    for (size_t i = 0; i < part->count; i++) {
        ULONG hits = counters[i] - seen[i];
        if (hits) {
            seen[i] += hits;
            histogram->request.visit(part->start + (i << part->shift), hits,
                                     histogram->request.data);
        }
    }
}

static void drain(struct pcs_histogram *base)
{
    const struct histogram *histogram = (struct histogram *)base;
    for (size_t i = 0; i < PCS_COUNT(histogram->parts); i++)
        if (histogram->parts[i].started)
            drain_part(histogram, &histogram->parts[i]);
}

static void close_histogram(struct pcs_histogram *base)
{
    struct histogram *histogram = (struct histogram *)base;
    for (size_t i = 0; i < PCS_COUNT(histogram->parts); i++)
        if (histogram->parts[i].started)
            histogram->calls.stop(histogram->parts[i].profile);
    drain(base);
    for (size_t i = 0; i < PCS_COUNT(histogram->parts); i++) {
        const struct part *part = &histogram->parts[i];
        if (part->profile)
            CloseHandle(part->profile);
        if (part->counters)
            pcs_os_unmap(part->counters, 2 * counters_size(part));
    }
    if (histogram->shares_interval)
        leave_interval(histogram);
    if (histogram->process)
        CloseHandle(histogram->process);
    free(histogram);
}

struct pcs_histogram *pcs_os_histogram_open(const struct pcs_histogram_request *request)
{
    struct calls calls;
    struct histogram *histogram = find_calls(&calls) ? malloc(sizeof *histogram) : NULL;
    if (!histogram)
        return NULL;
    *histogram = (struct histogram){
        .base = {.drain = drain, .set_interval = set_interval, .close = close_histogram},
        .calls = calls,
        .request = *request,
    };
    if (pcs_process_open(request->process, PROCESS_QUERY_INFORMATION, &histogram->process) ==
            PCSLOT_OK &&
        create_parts(histogram) && share_interval(histogram) && start_parts(histogram))
        return &histogram->base;
    close_histogram(&histogram->base);
    return NULL;
}

/* Windows gives single pcs only to an administrator's trace session, so there are no feeds. */
pcslot_status pcs_os_feed_open(struct pcs_probe *probe, pcs_id thread, uint64_t interval)
{
    (void)probe;
    (void)thread;
    (void)interval;
    return PCSLOT_ERR_UNSUPPORTED;
}

/* The bucket profiler over the kernel's profile objects. Wine has none, so this is against a double
 * of ntdll's five functions, which checks arguments as the kernel does. */
#include "windows/sample_double.h"

#define PROFILE_TIME 0
#define USUAL_INTERVAL 39063u /* in 100 ns, as are the next two */
#define LEAST_INTERVAL 1221u
#define MOST_INTERVAL 10000000u
#define NOT_HELD ((LONG)0xc0000061)
#define NO_RESOURCES ((LONG)0xc000009a)

#define START ((uintptr_t)0x7000000000)
#define LENGTH 1000u /* three buckets and a part */
#define SHIFT 8

static struct object {
    HANDLE handle; /* an event, so that it can be closed */
    int64_t process;
    uintptr_t start;
    size_t length;
    ULONG *counters;
    ULONG shift;
    bool started;
} objects[256];
static size_t object_count;

static ULONG interval = USUAL_INTERVAL;
static bool privileged = true;
static const char *missing = "";
static int calls_until_failure = -1;

static LONG NTAPI create_profile(HANDLE *handle, HANDLE process, void *start, SIZE_T length,
                                 ULONG shift, ULONG *counters, ULONG size, int source,
                                 KAFFINITY processors)
{
    DWORD_PTR own;
    DWORD_PTR all;
    CHECK(process && GetProcessAffinityMask(process, &own, &all) && processors == own);
    CHECK(source == PROFILE_TIME && shift >= 2 && shift <= 31 && length);
    CHECK((uintptr_t)start + length <= (uintptr_t)1 << 47); /* the rest takes a privilege */
    /* Room for a hit at the very end too, which some kernels count. */
    CHECK(size >= ((length >> shift) + 1) * sizeof *counters && (uintptr_t)counters % 4 == 0);
    for (size_t i = 0; i < size / sizeof *counters; i++)
        CHECK(!counters[i]);
    if (!calls_until_failure--)
        return NO_RESOURCES;
    CHECK(object_count < COUNT(objects));
    *handle = CreateEventA(NULL, FALSE, FALSE, NULL);
    objects[object_count++] = (struct object){
        *handle, GetProcessId(process), (uintptr_t)start, length, counters, shift, false};
    return 0;
}

static struct object *find(HANDLE handle)
{
    for (size_t i = 0; handle && i < object_count; i++)
        if (objects[i].handle == handle)
            return &objects[i];
    return NULL;
}

static LONG NTAPI start_profile(HANDLE handle)
{
    CHECK(find(handle) && !find(handle)->started);
    find(handle)->started = calls_until_failure-- != 0;
    return find(handle)->started ? 0 : NO_RESOURCES;
}

static LONG NTAPI stop_profile(HANDLE handle)
{
    CHECK(find(handle) && find(handle)->started);
    find(handle)->started = false;
    return 0;
}

static LONG NTAPI set_interval(ULONG wanted, int source)
{
    CHECK(source == PROFILE_TIME);
    if (privileged)
        interval = wanted < LEAST_INTERVAL  ? LEAST_INTERVAL
                   : wanted > MOST_INTERVAL ? MOST_INTERVAL
                                            : wanted;
    return privileged ? 0 : NOT_HELD;
}

static LONG NTAPI query_interval(int source, ULONG *answer)
{
    CHECK(source == PROFILE_TIME);
    *answer = interval;
    return 0;
}

static BOOL WINAPI close_handle(HANDLE handle)
{
    struct object *object = find(handle);
    if (object) {
        CHECK(!object->started);
        object->handle = NULL;
    }
    return CloseHandle(handle);
}

static FARPROC WINAPI find_function(HMODULE module, const char *name)
{
    static const struct {
        const char *name;
        void *function;
    } doubles[] = {
        {"NtCreateProfile", create_profile},
        {"NtStartProfile", start_profile},
        {"NtStopProfile", stop_profile},
        {"NtSetIntervalProfile", set_interval},
        {"NtQueryIntervalProfile", query_interval},
    };
    for (size_t i = 0; module == GetModuleHandleA("ntdll") && i < COUNT(doubles); i++)
        if (strcmp(name, doubles[i].name) == 0)
            return strcmp(name, missing) == 0 ? NULL : (FARPROC)doubles[i].function;
    return GetProcAddress(module, name);
}

/* So many profile interrupts find a process at this pc. */
static void interrupt(int64_t process, uintptr_t pc, ULONG times)
{
    for (const struct object *object = objects; object < objects + object_count; object++)
        if (object->started && object->process == process && pc - object->start < object->length)
            object->counters[(pc - object->start) >> object->shift] += times;
}

static bool all_are_closed(void)
{
    for (size_t i = 0; i < object_count; i++)
        if (objects[i].handle)
            return false;
    return interval == USUAL_INTERVAL;
}

static pcslot_buckets *start(pcslot_buckets_options options, uint32_t source)
{
    options.start = START;
    options.length = options.length ? options.length : LENGTH;
    options.shift = options.shift ? options.shift : SHIFT;
    pcslot_buckets *buckets = create_buckets(options);
    CHECK_OK(pcslot_buckets_start(buckets));
    CHECK(totals_of(buckets).sources == source);
    return buckets;
}

#define COUNTED(...) start((pcslot_buckets_options){__VA_ARGS__}, PCSLOT_SOURCE_PROFILE_OBJECT)
#define SUSPENDED(...) start((pcslot_buckets_options){__VA_ARGS__}, PCSLOT_SOURCE_SUSPENSION)

static uint64_t interval_of(const pcslot_buckets *buckets)
{
    uint64_t ns;
    CHECK_OK(pcslot_buckets_get_interval(buckets, &ns));
    return ns;
}

static void counts(void)
{
    int64_t self = own_process();
    pcslot_buckets *buckets = COUNTED(.max_count = 100);
    interrupt(self, START - 1, 1);
    interrupt(self, START, 2);
    interrupt(self, START + 256, 3);
    interrupt(self, START + LENGTH - 1, 4);
    interrupt(self, START + LENGTH, 10);
    interrupt(self, (uintptr_t)counts, 100);
    pcslot_buckets_stats stats = totals_of(buckets);
    CHECK(stats.inside == 9 && stats.outside == 111 && stats.threads == 1 &&
          stats.bucket_count == 4);
    CHECK(count_of(buckets, 0) == 2 && count_of(buckets, 1) == 3 && !count_of(buckets, 2) &&
          count_of(buckets, 3) == 4);

    /* The kernel's counter wraps, and ours saturates. */
    interrupt(self, START, UINT32_MAX);
    CHECK(count_of(buckets, 0) == 100 && totals_of(buckets).inside == 9ull + UINT32_MAX);
    interrupt(self, START + 256, 5);
    CHECK_OK(pcslot_buckets_clear(buckets));
    interrupt(self, START + 256, 6);
    CHECK_OK(pcslot_buckets_stop(buckets));
    CHECK(all_are_closed() && count_of(buckets, 1) == 6 && !count_of(buckets, 0));
    CHECK_OK(pcslot_buckets_start(buckets));
    interrupt(self, START + 256, 1);
    CHECK(count_of(buckets, 1) == 7);
    pcslot_buckets_destroy(buckets);

    /* Buckets larger than the kernel's, in a range that leaves the user's half. */
    buckets = COUNTED(.shift = 32, .length = (size_t)1 << 48);
    interrupt(self, START + 1, 1);
    interrupt(self, START + UINT32_MAX, 2);
    interrupt(self, START + UINT32_MAX + 1, 4);
    CHECK(count_of(buckets, 0) == 3 && count_of(buckets, 1) == 4);
    pcslot_buckets_destroy(buckets);
}

static void intervals(void)
{
    pcslot_buckets *first = COUNTED(.interval_ns = 2 * MS);
    CHECK(interval == 20000 && interval_of(first) == 2 * MS);
    CHECK_OK(pcslot_buckets_set_interval(first, PCSLOT_MAX_INTERVAL));
    CHECK(interval == MOST_INTERVAL && interval_of(first) == 1000 * MS);
    CHECK_STATUS(pcslot_buckets_set_interval(first, 1), PCSLOT_ERR_INVALID);
    CHECK_OK(pcslot_buckets_set_interval(first, PCSLOT_MIN_INTERVAL));
    CHECK(interval == LEAST_INTERVAL && interval_of(first) == LEAST_INTERVAL * 100ull);

    /* Others share it, or do without. */
    pcslot_buckets *same = COUNTED(.interval_ns = PCSLOT_MIN_INTERVAL);
    pcslot_buckets *any = COUNTED(0);
    pcslot_buckets_destroy(SUSPENDED(.interval_ns = MS));
    CHECK_STATUS(pcslot_buckets_set_interval(first, MS), PCSLOT_ERR_BUSY);
    pcslot_buckets_destroy(first);
    pcslot_buckets_destroy(same);
    CHECK(interval == LEAST_INTERVAL && interval_of(any) == LEAST_INTERVAL * 100ull);
    pcslot_buckets_destroy(any);
    CHECK(all_are_closed());

    privileged = false;
    any = COUNTED(0);
    CHECK_STATUS(pcslot_buckets_set_interval(any, MS), PCSLOT_ERR_PERMISSION);
    CHECK(interval_of(any) == USUAL_INTERVAL * 100ull);
    pcslot_buckets_destroy(any);
    pcslot_buckets_destroy(SUSPENDED(.interval_ns = MS));
    privileged = true;
}

static void refusals(void)
{
    for (int call = 0; call < 6; call++) {
        calls_until_failure = call;
        pcslot_buckets *buckets = SUSPENDED(0);
        CHECK(all_are_closed());
        pcslot_buckets_destroy(buckets);
    }
    pcslot_buckets_destroy(SUSPENDED(.length = (size_t)1 << 25, .shift = 2)); /* too much to lock */
    missing = "NtStopProfile";
    pcslot_buckets_destroy(SUSPENDED(0));
    missing = "";
}

static void wait_until_told(void)
{
    AWAIT(*contents_of("stop"));
}

static const struct role subject = {"subject", wait_until_told};

static void other_process(void)
{
    struct child child = start_child(&subject);
    DWORD_PTR mask;
    DWORD_PTR all;
    CHECK(GetProcessAffinityMask(child.handle, &mask, &all));
    CHECK(SetProcessAffinityMask(child.handle, mask & -mask));
    pcslot_buckets *buckets = COUNTED(.pid = child.pid);
    interrupt(own_process(), START, 1);
    interrupt(child.pid, START, 2);
    CHECK(totals_of(buckets).threads == 1);
    write_file("stop", "stop");
    CHECK(ends_well(child));
    CHECK(count_of(buckets, 0) == 2 && totals_of(buckets).threads == 0);
    pcslot_buckets_destroy(buckets);
}

int main(int argc, char **argv)
{
    (void)argc;
    play_if_child(argv, &subject);
    REPLACE(GetProcAddress, find_function);
    REPLACE(CloseHandle, close_handle);
    counts();
    intervals();
    refusals();
    other_process();
    CHECK(all_are_closed());
    return 0;
}

/* The ETW sink. Wine's ETW does nothing, so this is against a double of advapi32's functions. The
 * double decodes each event by its own metadata, as TraceLoggingProvider.h specifies, into a line
 * of text. The numbers and fields expected are those of the JScript manifest and of V8. */
#include "windows/sample_double.h"

#include <evntprov.h>
#include <inttypes.h>

#define HANDLE_VALUE 0x1234
#define FILTER_OF_PIDS 0x80000004u

enum {
    DISABLE,
    ENABLE,
    CAPTURE
};

static const GUID jscript = {
    0x57277741, 0x3638, 0x4A4B, {0xBD, 0xBA, 0x0A, 0xC6, 0xE4, 0x5D, 0xA5, 0x6C}};
static const char traits[] = "\x14\0Microsoft-JScript";

static PENABLECALLBACK _Atomic callback;
static void *callback_data;
static SRWLOCK in_callback = SRWLOCK_INIT;
static bool has_traits;
static bool enabled;
static ULONG register_error;
static ULONG write_error;
static char trace[1 << 17];

static void call(ULONG code, UCHAR level, ULONGLONG any, ULONGLONG all,
                 EVENT_FILTER_DESCRIPTOR *filter)
{
    static const GUID session;
    AcquireSRWLockExclusive(&in_callback);
    enabled = code == ENABLE || (enabled && code != DISABLE);
    callback(&session, code, level, any, all, filter, callback_data);
    ReleaseSRWLockExclusive(&in_callback);
}

static void control(ULONG code, const char *payload)
{
    struct {
        EVENT_FILTER_HEADER header;
        char payload[64];
    } data = {{.Size = (ULONG)(sizeof data.header + (payload ? strlen(payload) : 0))}, ""};
    snprintf(data.payload, sizeof data.payload, "%s and more", payload ? payload : "");
    EVENT_FILTER_DESCRIPTOR filter = {(uintptr_t)&data, sizeof data, EVENT_FILTER_TYPE_SCHEMATIZED};
    call(code, code == DISABLE ? 0 : 5, code != DISABLE, 0, payload ? &filter : NULL);
}

/* A session that is on already calls back before there is a handle. */
static ULONG WINAPI event_register(const GUID *guid, PENABLECALLBACK function, void *data,
                                   REGHANDLE *handle)
{
    CHECK(memcmp(guid, &jscript, sizeof jscript) == 0 && function && !callback);
    if (register_error)
        return register_error;
    callback = function;
    callback_data = data;
    has_traits = false;
    if (enabled)
        control(ENABLE, "early");
    *handle = HANDLE_VALUE;
    return ERROR_SUCCESS;
}

/* It waits for a callback in progress, so from inside one it would never return. */
static ULONG WINAPI event_unregister(REGHANDLE handle)
{
    CHECK(handle == HANDLE_VALUE && callback);
    AcquireSRWLockExclusive(&in_callback);
    callback = NULL;
    ReleaseSRWLockExclusive(&in_callback);
    return ERROR_SUCCESS;
}

static ULONG WINAPI set_information(REGHANDLE handle, EVENT_INFO_CLASS what, void *data, ULONG size)
{
    CHECK(handle == HANDLE_VALUE && what == 2); /* EventProviderSetTraits */
    CHECK(size == sizeof traits && memcmp(data, traits, size) == 0);
    has_traits = true;
    return ERROR_SUCCESS;
}

static BOOLEAN WINAPI event_enabled(REGHANDLE handle, const EVENT_DESCRIPTOR *event)
{
    CHECK(handle == HANDLE_VALUE && event);
    return enabled;
}

#define PRINT(...) snprintf(trace + strlen(trace), sizeof trace - strlen(trace), __VA_ARGS__)

/* Returns what follows the value. Addresses in the test's code space are printed as offsets. */
static const char *print_value(char type, const char *data)
{
    uint64_t value = 0;
    if (type == 1) {
        for (char *end = trace + strlen(trace); memcpy(&value, data, 2), data += 2, value;)
            end += sprintf(end, value < 0x80 ? "%c" : "<%x>", (unsigned)value);
        return data;
    }
    size_t size = type == 6 ? 2 : type == 8 ? 4 : 8;
    CHECK(type == 6 || type == 8 || type == 10 || type == 21);
    memcpy(&value, data, size);
    bool is_code = value - code_place(0) < CODE_SPACE;
    PRINT("%s%s%" PRIu64,
          type == 21  ? "p"
          : size == 2 ? "w"
          : size == 4 ? "d"
                      : "q",
          is_code ? "+" : "", is_code ? value - code_place(0) : value);
    return data + size;
}

static ULONG WINAPI write_transfer(REGHANDLE handle, const EVENT_DESCRIPTOR *event,
                                   const GUID *activity, const GUID *related, ULONG count,
                                   EVENT_DATA_DESCRIPTOR *parts)
{
    static char data[1 << 16];
    CHECK(handle == HANDLE_VALUE && has_traits && !activity && !related && count > 2);
    CHECK(!event->Version && event->Channel == 11 && event->Level == 4 && !event->Task &&
          event->Keyword == 1);
    CHECK(parts[0].Reserved == 2 && parts[0].Size == sizeof traits &&
          memcmp((void *)parts[0].Ptr, traits, sizeof traits) == 0);
    const char *field = (const char *)parts[1].Ptr;
    const char *last = field + parts[1].Size;
    CHECK(parts[1].Reserved == 1 && *(const uint16_t *)parts[1].Ptr == parts[1].Size && !field[2]);
    size_t size = 0;
    for (ULONG i = 2; i < count; size += parts[i++].Size) {
        CHECK(!parts[i].Reserved && size + parts[i].Size < sizeof data - 1024); /* a header fits */
        memcpy(data + size, (void *)parts[i].Ptr, parts[i].Size);
    }
    if (write_error)
        return write_error;
    PRINT("%d/%d %s", event->Id, event->Opcode, field + 3);
    const char *at = data;
    for (field += 3 + strlen(field + 3) + 1; field < last; field += strlen(field) + 2) {
        PRINT(" %s=", field);
        at = print_value(field[strlen(field) + 1], at);
    }
    CHECK(field == last && at == data + size);
    PRINT("\n");
    return ERROR_SUCCESS;
}

#define SOURCE(head) head " SourceID=q7 ScriptContextID=p1 SourceFlags=d0 Url=na<ef>ve.js\n"
#define METHOD(head, start, id)                                                              \
    head " ScriptContextID=p1 MethodStartAddress=p+" #start " MethodSize=q32 MethodID=d" #id \
         " MethodFlags=w0 MethodAddressRangeID=w0 SourceID=q7 Line=d12 Column=d5"            \
         " MethodName=f<d83d><de00><fffd>\n"
#define RUNDOWN(start, id) SOURCE("39/1 SourceDCStart") METHOD("5/1 MethodDCStart", start, id)

#define EXPECT(text) expect(__LINE__, text)

static void expect(int line, const char *text)
{
    if (strcmp(trace, text) != 0)
        check_failed(__FILE__, line, "the trace is:\n", trace);
    memset(trace, 0, sizeof trace);
}

static pcslot_runtime *runtime;
static pcslot_script *script;
static pcslot_sink sink;
static char payload_seen[64];
static bool remove_in_interrupt;

static uint32_t filter(const void *payload, size_t size, void *data)
{
    (void)data;
    snprintf(payload_seen, sizeof payload_seen, "%.*s", (int)size,
             size ? (const char *)payload : "");
    return strcmp(payload_seen, "others") == 0 ? 0 : PCSLOT_LOG_CODE;
}

static void interrupt(void *data)
{
    (void)data;
    if (remove_in_interrupt) {
        remove_in_interrupt = false;
        CHECK_OK(pcslot_sink_remove(sink));
    }
}

static pcslot_code add_method(size_t offset, const char *name)
{
    static const pcslot_line lines[] = {{0, 12, 5}, {8, 13, 1}};
    pcslot_code_info info = {
        .size = sizeof info, .start = code_place(offset), .length = 32, .name = name};
    pcslot_code_source source = {sizeof source, script, lines, COUNT(lines), 0, 0};
    pcslot_code code;
    CHECK_OK(pcslot_runtime_add_code(runtime, &info, &source, &code));
    return code;
}

#define NAME "f\xf0\x9f\x98\x80\xff"

static bool polls_and_logs(void)
{
    CHECK_OK(pcslot_runtime_poll(runtime));
    return pcslot_runtime_logging(runtime);
}

static pcslot_status add_sink(void)
{
    return pcslot_sink_add(
        &(pcslot_sink_desc){.size = sizeof(pcslot_sink_desc), .kind = PCSLOT_SINK_ETW}, &sink);
}

static void events(void)
{
    CHECK_OK(add_sink());
    pcslot_code old = add_method(0, NAME);
    CHECK(!polls_and_logs());
    control(ENABLE, NULL);
    CHECK(polls_and_logs());
    EXPECT(RUNDOWN(0, 1));
    CHECK_OK(pcslot_code_remove(old));
    pcslot_script_remove(script);
    CHECK_OK(pcslot_script_add(runtime, 7, "na\xc3\xafve.js", &script));
    CHECK_OK(pcslot_code_move(add_method(64, NAME), code_place(128)));
    CHECK(polls_and_logs());
    EXPECT(METHOD("10/2 MethodUnload", 0, 1) SOURCE("41/1 SourceLoad")
               METHOD("9/1 MethodLoad", 64, 2) METHOD("10/2 MethodUnload", 64, 2)
                   METHOD("9/1 MethodLoad", 128, 2));

    /* Code without a script. */
    CHECK_OK(pcslot_code_remove(add_scrap(&calling, 512)));
    CHECK_OK(pcslot_events_flush());
    CHECK(strstr(trace, "9/1 MethodLoad ScriptContextID=p0 MethodStartAddress=p+512 "));
    CHECK(strstr(trace, " SourceID=q0 Line=d4294967295 Column=d4294967295 MethodName=scrap\n"));
    memset(trace, 0, sizeof trace);

    /* The longest name is cut between two characters. */
    static char name[PCSLOT_MAX_NAME_LENGTH + 1];
    for (size_t i = 0; i < PCSLOT_MAX_NAME_LENGTH; i++)
        name[i] = "\xe2\x82\xac"[i % 3];
    CHECK_OK(pcslot_code_remove(add_method(256, name)));
    CHECK(polls_and_logs() && strstr(trace, "<20ac><20ac>\n") && !strstr(trace, "<fffd>"));
    memset(trace, 0, sizeof trace);
}

static void capture_state(void *payload)
{
    control(CAPTURE, payload);
    EXPECT(payload && strcmp(payload, "others") == 0 ? "" : RUNDOWN(128, 2));
    write_file("captured", "captured");
}

/* The callback must not return before the runtime, on another thread, has written its state. */
static void capture(const char *payload)
{
    struct thread controller;
    write_file("captured", "");
    start_thread(&controller, capture_state, (void *)payload);
    sleep_ms(20);
    CHECK(!*contents_of("captured"));
    AWAIT((polls_and_logs(), *contents_of("captured")));
    join_thread(&controller);
}

static void levels_and_keywords(void)
{
    static const struct {
        ULONGLONG level;
        ULONGLONG any;
        ULONGLONG all;
        bool logs;
    } sessions[] = {{3, 1, 0, false}, {4, 3, 1, true},  {5, 2, 0, false},
                    {0, 0, 0, true},  {5, 3, 3, false}, {255, ~0ull, 0, true}};
    for (size_t i = 0; i < COUNT(sessions); i++) {
        call(ENABLE, (UCHAR)sessions[i].level, sessions[i].any, sessions[i].all, NULL);
        CHECK(polls_and_logs() == sessions[i].logs);
    }
    call(CAPTURE, 5, 2, 0, NULL); /* for another session's keyword */
    call(7, 0, 0, 0, NULL);       /* of a later Windows */
    CHECK(polls_and_logs());
    control(DISABLE, NULL);
    CHECK(!polls_and_logs());
}

static void filters(void)
{
    control(ENABLE, "others");
    CHECK(!polls_and_logs() && strcmp(payload_seen, "others") == 0);
    capture("others");
    control(ENABLE, "ours");
    CHECK(polls_and_logs() && strcmp(payload_seen, "ours") == 0);

    /* Malformed ones change nothing, and those of other types are not for the runtimes. */
    EVENT_FILTER_HEADER header = {.Size = sizeof header + 1};
    EVENT_FILTER_DESCRIPTOR given = {(uintptr_t)&header, sizeof header,
                                     EVENT_FILTER_TYPE_SCHEMATIZED};
    call(ENABLE, 5, 1, 0, &given);
    header.Size = sizeof header - 1;
    call(ENABLE, 5, 1, 0, &given);
    given.Size = 4;
    call(ENABLE, 5, 1, 0, &given);
    CHECK(polls_and_logs() && strcmp(payload_seen, "ours") == 0);
    given.Type = FILTER_OF_PIDS;
    call(ENABLE, 5, 1, 0, &given);
    CHECK(polls_and_logs() && strcmp(payload_seen, "") == 0);
    control(DISABLE, NULL);
}

static void the_programs_own_session(void)
{
    pcslot_session_options own = {.size = sizeof own, .payload = "own", .payload_size = 3};
    CHECK_OK(pcslot_events_start(&own));
    control(DISABLE, NULL);
    CHECK(polls_and_logs());
    control(ENABLE, "first");
    control(ENABLE, "second");
    CHECK(polls_and_logs() && strcmp(payload_seen, "second") == 0);
    control(DISABLE, NULL);
    CHECK(polls_and_logs() && strcmp(payload_seen, "own") == 0);

    /* One that the program has stopped meanwhile does not come back. */
    control(ENABLE, NULL);
    CHECK_OK(pcslot_events_stop());
    control(DISABLE, NULL);
    CHECK(!polls_and_logs());
}

static void errors_and_removal(void)
{
    static const ULONG errors[] = {ERROR_NOT_ENOUGH_MEMORY, ERROR_MORE_DATA, ERROR_INVALID_HANDLE};
    CHECK_STATUS(add_sink(), PCSLOT_ERR_RUNNING);
    for (size_t i = 0; i < COUNT(errors); i++) {
        write_error = errors[i];
        control(ENABLE, NULL);
        CHECK(polls_and_logs());
        CHECK_STATUS(pcslot_sink_status(sink), i < 2 ? PCSLOT_OK : PCSLOT_ERR_SYSTEM);
    }
    write_error = 0;
    CHECK_OK(pcslot_sink_remove(sink));
    CHECK(!callback && !polls_and_logs());

    register_error = ERROR_ACCESS_DENIED;
    CHECK_STATUS(add_sink(), PCSLOT_ERR_PERMISSION);
    register_error = 0;
    memset(trace, 0, sizeof trace);
    CHECK_OK(add_sink());
    CHECK(polls_and_logs() && strcmp(payload_seen, "early") == 0);
    EXPECT(RUNDOWN(128, 1));

    remove_in_interrupt = true;
    control(ENABLE, NULL);
    AWAIT(!callback);
    CHECK(!polls_and_logs());
}

/* The setting leaves the session to ETW, and its thread delivers for code that nobody polls for. */
static void setting(void)
{
    enabled = false;
    CHECK_OK(pcslot_events_configure("ETW", NULL, 0));
    CHECK(callback && !polls_and_logs());
    control(ENABLE, "others");
    add_scrap(&calling, 512);
    AWAIT(strstr(trace, "MethodName=scrap\n"));
}

int main(void)
{
    /* First with Wine's own functions, which accept everything. */
    CHECK_OK(add_sink());
    CHECK_OK(pcslot_sink_remove(sink));

    REPLACE(EventRegister, event_register);
    REPLACE(EventUnregister, event_unregister);
    REPLACE(EventSetInformation, set_information);
    REPLACE(EventEnabled, event_enabled);
    REPLACE(EventWriteTransfer, write_transfer);
    pcslot_runtime_desc desc = {.size = sizeof desc, .interrupt = interrupt, .filter = filter};
    CHECK_OK(pcslot_runtime_add(&desc, &runtime));
    CHECK_OK(pcslot_script_add(runtime, 7, "na\xc3\xafve.js", &script));
    events();
    capture(NULL);
    levels_and_keywords();
    memset(trace, 0, sizeof trace);
    filters();
    the_programs_own_session();
    errors_and_removal();
    setting();
    return 0;
}

/* Code events: sessions across threads, the perf map, the setting, and each system's own sinks. */
#include "portable/sample.h"

#include <inttypes.h>

struct name {
    char text[128];
};

static struct name file_of(const char *format, int64_t process)
{
    struct name name;
    snprintf(name.text, sizeof name.text, format, (int)process);
    return name;
}

static struct name map_line(size_t offset)
{
    struct name line;
    snprintf(line.text, sizeof line.text, "%" PRIxPTR " %x scrap\n", code_place(offset),
             (unsigned)calling.size);
    return line;
}

static pcslot_status add_sink(pcslot_sink_kind kind, const char *directory, pcslot_sink *sink)
{
    pcslot_sink_desc desc = {.size = sizeof desc, .kind = kind, .directory = directory};
    return pcslot_sink_add(&desc, sink);
}

static char story[32];

static pcslot_status note(const pcslot_event *event, void *data)
{
    (void)data;
    const char *letters = event->flags & PCSLOT_EVENT_REPLAYED ? "?slmrx!" : "?SLMRX!";
    story[strlen(story)] = letters[event->kind];
    if (event->kind == PCSLOT_EVENT_LOAD)
        CHECK(event->bytes && memcmp(event->bytes, calling.bytes, calling.size) == 0);
    return PCSLOT_OK;
}

static pcslot_runtime *runtime;

static void poll_until_finished(void *data)
{
    struct worker *worker = data;
    worker->id = own_thread();
    AWAIT(pcslot_runtime_poll(runtime) == PCSLOT_OK && worker->finish);
}

static void sessions(void)
{
    pcslot_sink sink;
    pcslot_script *script;
    pcslot_sink_desc desc = {.size = sizeof desc, .flags = PCSLOT_SINK_BYTES, .event = note};
    CHECK_OK(pcslot_sink_add(&desc, &sink));
    CHECK_OK(pcslot_events_start(NULL));
    CHECK_OK(
        pcslot_runtime_add(&(pcslot_runtime_desc){.size = sizeof(pcslot_runtime_desc)}, &runtime));
    CHECK_OK(pcslot_script_add(runtime, 1, "main.js", &script));
    pcslot_code code = add_scrap(&calling, 0);
    CHECK_OK(pcslot_events_flush());
    CHECK(strcmp(story, "SL") == 0);

    pcslot_capture_options brief = {.size = sizeof brief, .timeout_ms = 20};
    CHECK_STATUS(pcslot_events_capture(&brief), PCSLOT_ERR_TIMEOUT);
    CHECK_OK(pcslot_runtime_poll(runtime));
    CHECK(strcmp(story, "SLls") == 0);
    struct worker poller;
    start_worker(&poller, poll_until_finished, NULL);
    CHECK_OK(pcslot_events_capture(NULL));
    finish_worker(&poller);
    CHECK(strcmp(story, "SLlsls") == 0 || strcmp(story, "SLlssl") == 0);

    memset(story, 0, sizeof story);
    CHECK_OK(pcslot_code_move(code, code_place(256)));
    CHECK_OK(pcslot_code_remove(code));
    CHECK_OK(pcslot_runtime_remove(runtime));
    CHECK_OK(pcslot_events_stop());
    CHECK_OK(pcslot_sink_remove(sink));
    CHECK(strcmp(story, "MRXX") == 0);
}

static void perf_map(void)
{
    pcslot_sink sink;
    char wanted[256];
    struct name path = file_of("perf-%d.map", own_process());
    CHECK_STATUS(add_sink(PCSLOT_SINK_PERF_MAP, "missing", NULL), PCSLOT_ERR_IO);
    CHECK_OK(add_sink(PCSLOT_SINK_PERF_MAP, ".", &sink));
    CHECK_STATUS(add_sink(PCSLOT_SINK_PERF_MAP, ".", NULL), PCSLOT_ERR_RUNNING);
    CHECK_STATUS(add_sink(PCSLOT_SINK_PERF_MAP, path.text, NULL), PCSLOT_ERR_IO);
    CHECK_OK(pcslot_events_start(NULL));
    pcslot_code code = add_scrap(&calling, 0);
    CHECK_OK(pcslot_events_flush());
    CHECK(strcmp(contents_of(path.text), map_line(0).text) == 0);

    /* A later sink appends. */
    CHECK_OK(pcslot_sink_remove(sink));
    CHECK_OK(add_sink(PCSLOT_SINK_PERF_MAP, ".", &sink));
    CHECK_OK(pcslot_code_move(code, code_place(256)));
    CHECK_OK(pcslot_sink_remove(sink));
    snprintf(wanted, sizeof wanted, "%s%s", map_line(0).text, map_line(256).text);
    CHECK(strcmp(contents_of(path.text), wanted) == 0);
    CHECK_OK(pcslot_code_remove(code));
    CHECK_OK(pcslot_events_stop());
}

static void sinks_of_other_systems(void)
{
    char message[256];
    CHECK_STATUS(add_sink(ON_WINDOWS ? PCSLOT_SINK_JITDUMP : PCSLOT_SINK_ETW, NULL, NULL),
                 PCSLOT_ERR_UNSUPPORTED);
    CHECK_STATUS(add_sink(PCSLOT_SINK_ETW + 1, NULL, NULL), PCSLOT_ERR_INVALID);
    CHECK_STATUS(add_sink(PCSLOT_SINK_ETW, ".", NULL), PCSLOT_ERR_INVALID);
    CHECK_STATUS(pcslot_events_configure(ON_WINDOWS ? "gdb" : "etw", message, sizeof message),
                 PCSLOT_ERR_UNSUPPORTED);
    CHECK(strstr(message, " sink: it is for another operating system"));
    CHECK_STATUS(pcslot_events_configure("wpa", message, sizeof message), PCSLOT_ERR_INVALID);
    CHECK(strstr(message, ON_WINDOWS ? "use perfmap, etw, attach or off"
                                     : "use jitdump, perfmap, gdb, attach or off"));
}

static void exit_without_flushing(void)
{
    CHECK_OK(add_sink(PCSLOT_SINK_PERF_MAP, ".", NULL));
    CHECK_OK(pcslot_events_start(NULL));
    add_scrap(&calling, 0);
}

int main(int argc, char **argv)
{
    (void)argc;
    static const struct role exits = {"exits", exit_without_flushing};
    play_if_child(argv, &exits);
    struct child child = start_child(&exits);
    CHECK(ends_well(child));
    CHECK(strstr(contents_of(file_of("perf-%d.map", child.pid).text), " scrap\n"));
    sessions();
    perf_map();
    sinks_of_other_systems();
    return 0;
}

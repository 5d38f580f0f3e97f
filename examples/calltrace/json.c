/* Writes the trace in Chrome's trace event format, which Perfetto opens. */
#include "calltrace.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

/* The length of the well-formed UTF-8 character at `text`, or 0. */
static int character_length(const unsigned char *text)
{
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    if (*text < 0x80)
        return 1;
    if (*text < 0xc0 || *text >= 0xf8)
        return 0;
    int length = *text < 0xe0 ? 2 : *text < 0xf0 ? 3 : 4;
    uint32_t code = *text & (0x7fu >> length);
    for (int i = 1; i < length; i++) {
        if ((text[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (text[i] & 0x3f);
    }
    bool surrogate = code >= 0xd800 && code <= 0xdfff;
    return code < least[length] || code > 0x10ffff || surrogate ? 0 : length;
}

/* A symbol may hold any bytes. Those that are not UTF-8 are taken for Latin-1. */
static void write_string(FILE *out, const char *string)
{
    putc_unlocked('"', out);
    for (const unsigned char *text = (const unsigned char *)string; *text;) {
        int length = character_length(text);
        if (!length || *text < ' ' || *text == '"' || *text == '\\')
            fprintf(out, "\\u%04x", *text++);
        else
            while (length--)
                putc_unlocked(*text++, out);
    }
    putc_unlocked('"', out);
}

/* In microseconds. %f would follow the program's locale, and might write a comma. */
static void write_time(FILE *out, const char *key, uint64_t ns)
{
    fprintf(out, ",\"%s\":%" PRIu64 ".%03" PRIu64, key, ns / 1000, ns % 1000);
}

struct trace {
    FILE *out;
    int process;
    struct moment start;
    double ns_per_cycle;
};

static uint64_t to_ns(const struct trace *trace, uint64_t cycles)
{
    uint64_t since = cycles > trace->start.cycles ? cycles - trace->start.cycles : 0;
    return trace->start.ns + (uint64_t)((double)since * trace->ns_per_cycle);
}

static void write_event(const struct trace *trace, long thread, const struct event *event)
{
    static const char *const endings[] = {[PCSLOT_UNWOUND] = "unwound",
                                          [PCSLOT_ABANDONED] = "abandoned",
                                          [PCSLOT_UNHOOKED] = "unfinished"};
    FILE *out = trace->out;
    const char *name = symbol_name(event->function);
    fputs(",\n{\"name\":", out);
    if (name)
        write_string(out, name);
    else
        fprintf(out, "\"%#" PRIx64 "\"", (uint64_t)event->function);
    fprintf(out, ",\"pid\":%d,\"tid\":%ld", trace->process, thread);

    uint64_t start = to_ns(trace, event->start);
    uint64_t end = to_ns(trace, event->end);
    write_time(out, "ts", start);
    if (event->reason == PCSLOT_ABANDONED) { /* found some time after it ended: an instant */
        fputs(",\"ph\":\"i\"", out);
    } else {
        fputs(",\"ph\":\"X\"", out);
        write_time(out, "dur", end > start ? end - start : 0);
    }
    if (event->reason != PCSLOT_RETURNED)
        fprintf(out, ",\"args\":{\"ended\":\"%s\"}", endings[event->reason]);
    putc_unlocked('}', out);
}

void json_write_trace(FILE *out, struct moment start, struct moment end)
{
    struct trace trace = {out, getpid(), start,
                          (double)(end.ns - start.ns) / (double)(end.cycles - start.cycles)};
    fprintf(out, "{\"displayTimeUnit\":\"ns\",\"otherData\":{\"dropped\":%zu},\"traceEvents\":[\n",
            record_dropped());
    fprintf(out, "{\"name\":\"process_name\",\"ph\":\"M\",\"pid\":%d,\"args\":{\"name\":",
            trace.process);
    write_string(out, program_invocation_short_name);
    fputs("}}", out);
    /* Newest first, so that a caller precedes a callee that started in the same nanosecond. */
    for (const struct chunk *chunk = record_chunks(); chunk; chunk = chunk->next)
        for (size_t i = chunk->count; i-- > 0;)
            write_event(&trace, chunk->thread, &chunk->events[i]);
    fputs("\n]}\n", out);
}

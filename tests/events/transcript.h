/* A sink that writes down what it hears, for a test to compare with what it should have heard. */
#ifndef TESTS_TRANSCRIPT_H
#define TESTS_TRANSCRIPT_H

#include "events.h"

struct transcript {
    char text[2048];
    uint64_t time; /* of the last event */
};

/* "<url>" is a script, "+f@10" a load, "f@10>20" a move and "-f" a removal. A star marks
 * a replay. */
static inline pcslot_status transcribe(const pcslot_event *event, void *data)
{
    struct transcript *t = data;
    char word[128];
    const char *name = event->code ? event->code->name : "";
    uintptr_t offset = event->code ? event->code->start - BASE : 0;
    if (event->kind == PCSLOT_EVENT_SCRIPT)
        snprintf(word, sizeof word, "<%" PRIu64 " %s>", event->script_id, event->script_url);
    else if (event->kind == PCSLOT_EVENT_LOAD)
        snprintf(word, sizeof word, "+%s@%" PRIxPTR, name, offset);
    else if (event->kind == PCSLOT_EVENT_MOVE)
        snprintf(word, sizeof word, "%s@%" PRIxPTR ">%" PRIxPTR, name, event->old_start - BASE,
                 offset);
    else if (event->kind == PCSLOT_EVENT_REMOVE)
        snprintf(word, sizeof word, "-%s", name);
    else
        snprintf(word, sizeof word, "%s%" PRIu64,
                 event->kind == PCSLOT_EVENT_STOP ? "stop" : "lost", event->runtime + event->lost);
    size_t used = strlen(t->text);
    snprintf(t->text + used, sizeof t->text - used, "%s%s%s", used ? " " : "", word,
             event->flags & PCSLOT_EVENT_REPLAYED ? "*" : "");
    t->time = event->time;
    return PCSLOT_OK;
}

static inline pcslot_sink listen_with(struct transcript *t)
{
    return new_sink((pcslot_sink_desc){.event = transcribe, .data = t});
}

#define HEARD(t, wanted) heard(__FILE__, __LINE__, t, wanted)

static inline void heard(const char *file, int line, struct transcript *t, const char *wanted)
{
    if (strcmp(t->text, wanted) != 0)
        check_failed(file, line, "the sink heard:", t->text);
    t->text[0] = '\0';
}

#endif

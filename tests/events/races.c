/* Sessions, sinks, runtimes and code all come and go at once. One sink keeps a model of the code,
 * which must make sense at every event and be the truth at the end. */
#include "events.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

#define WORKERS 3
#define OBJECTS 16 /* each */
#define ROUNDS 300

struct object {
    pcslot_code code;
    uintptr_t start;
};

struct isolate {
    _Atomic int interrupts;
};

static struct object truth[WORKERS][OBJECTS];
static struct {
    struct object object;
    uint64_t runtime;
} model[16 * WORKERS * OBJECTS];
static size_t heard[8];
static _Atomic size_t changes;
static _Atomic bool finished;

static size_t find(pcslot_code code)
{
    size_t i = 0;
    while (i < COUNT(model) && model[i].object.code != code)
        i++;
    return i;
}

/* It has no lock, so ThreadSanitizer also checks that calls never overlap. */
static pcslot_status follow(const pcslot_event *event, void *unused)
{
    (void)unused;
    heard[event->kind]++;
    for (size_t i = 0; event->kind == PCSLOT_EVENT_STOP && i < COUNT(model); i++)
        if (model[i].runtime == event->runtime)
            model[i].object.code = 0;
    if (!event->code)
        return PCSLOT_OK;
    CHECK(!strncmp(event->code->name, "a function with a long name", strlen(event->code->name)));
    CHECK(!event->runtime || !strcmp(event->script_url, "script"));
    size_t i = find(event->code->handle);
    if (i == COUNT(model)) {
        CHECK(event->kind == PCSLOT_EVENT_LOAD && (i = find(0)) < COUNT(model));
    } else if (event->kind == PCSLOT_EVENT_MOVE) {
        CHECK(event->old_start == model[i].object.start);
    }
    model[i].object = (struct object){event->kind == PCSLOT_EVENT_REMOVE ? 0 : event->code->handle,
                                      event->code->start};
    model[i].runtime = event->runtime;
    return PCSLOT_OK;
}

static void interrupt(void *data)
{
    ((struct isolate *)data)->interrupts++;
}

static uint32_t filter(const void *payload, size_t size, void *data)
{
    (void)data;
    return size && *(const char *)payload == 'n' ? 0 : PCSLOT_LOG_CODE;
}

static void change(size_t worker, unsigned *seed, pcslot_runtime *runtime, pcslot_script *script)
{
    size_t i = rand_r(seed) % OBJECTS;
    struct object *o = &truth[worker][i];
    uintptr_t home = (worker * OBJECTS + i) * 0x1000;
    if (!o->code) {
        o->code = new_code(i % 2 ? runtime : NULL, script,
                           i % 3 ? "a function with a long name" : "a", home);
        o->start = BASE + home;
    } else if (rand_r(seed) % 3) {
        o->start = BASE + home + rand_r(seed) % 0x800;
        CHECK_OK(pcslot_code_move(o->code, o->start));
    } else {
        CHECK_OK(pcslot_code_remove(o->code));
        o->code = 0;
    }
    changes++;
}

static void *work(void *data)
{
    size_t worker = (size_t)data;
    unsigned seed = worker;
    for (;;) {
        /* Freed as soon as it may be, for the sanitizers to see a late interrupt. */
        struct isolate *isolate = calloc(1, sizeof *isolate);
        pcslot_runtime *runtime = new_runtime((pcslot_runtime_desc){0, interrupt, filter, isolate});
        pcslot_script *script = new_script(runtime, 1, "script");
        for (int i = 0; i < 40; i++) {
            change(worker, &seed, runtime, script);
            if (i % 8 == 0) {
                CHECK_OK(pcslot_runtime_poll(runtime));
                sched_yield();
            }
        }
        if (finished)
            return isolate;
        CHECK_OK(pcslot_runtime_remove(runtime));
        free(isolate);
        for (size_t i = 1; i < OBJECTS; i += 2)
            truth[worker][i].code = 0;
        CHECK_OK(pcslot_events_flush());
    }
}

static pcslot_status ignore(const pcslot_event *event, void *count)
{
    (void)event;
    ++*(int *)count;
    return PCSLOT_OK;
}

static void *control(void *data)
{
    unsigned seed = (size_t)data;
    pcslot_sink_desc own = {.kind = data ? PCSLOT_SINK_JITDUMP : PCSLOT_SINK_GDB,
                            .directory = data ? "." : NULL};
    pcslot_capture_options options = {.size = sizeof options, .timeout_ms = FOREVER_MS};
    for (int round = 0; round < ROUNDS; round++) {
        int *count = calloc(1, sizeof *count);
        pcslot_sink sink =
            new_sink(round % 4 ? (pcslot_sink_desc){.event = ignore, .data = count} : own);
        start(rand_r(&seed) % 4 ? "yes" : "no", rand_r(&seed) % 2);
        pcslot_status status = pcslot_events_capture(&options);
        CHECK(status == PCSLOT_OK || status == PCSLOT_ERR_BUSY || status == PCSLOT_ERR_STATE);
        if (rand_r(&seed) % 2)
            CHECK_OK(pcslot_events_stop());
        CHECK_OK(pcslot_sink_status(sink));
        CHECK_OK(pcslot_sink_remove(sink));
        free(count);
    }
    return NULL;
}

int main(void)
{
    pthread_t workers[WORKERS];
    pthread_t other;
    new_sink((pcslot_sink_desc){.event = follow});
    for (size_t i = 0; i < WORKERS; i++)
        CHECK(pthread_create(&workers[i], NULL, work, (void *)i) == 0);
    CHECK(pthread_create(&other, NULL, control, (void *)1) == 0);
    control(NULL);
    pthread_join(other, NULL);

    /* The last replay races with changes too, and nothing comes after it to put the model right. */
    start("yes", 0);
    CHECK_OK(pcslot_events_capture(&(pcslot_capture_options){.size = sizeof(pcslot_capture_options),
                                                             .timeout_ms = FOREVER_MS}));
    for (size_t enough = changes + 1000; changes < enough;)
        sched_yield();
    finished = true;
    for (size_t i = 0; i < WORKERS; i++) {
        void *isolate;
        pthread_join(workers[i], &isolate);
        free(isolate);
    }
    CHECK_OK(pcslot_events_flush());
    for (size_t n = 0; n < (size_t)WORKERS * OBJECTS; n++) {
        const struct object *o = &truth[n / OBJECTS][n % OBJECTS];
        size_t i = find(o->code);
        CHECK(!o->code || (i < COUNT(model) && model[i].object.start == o->start));
        model[i].object.code = 0;
    }
    for (size_t i = 0; i < COUNT(model); i++)
        CHECK(!model[i].object.code);
    for (int kind = PCSLOT_EVENT_SCRIPT; kind <= PCSLOT_EVENT_STOP; kind++)
        CHECK(heard[kind]);
    return puts("consistent") < 0;
}

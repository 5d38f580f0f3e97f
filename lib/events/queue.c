/* Raises events. Everything here is signal-safe: an event is a copy of what it describes, in pool
 * memory, pushed on a list without a lock. */
#include "events/events.h"

/* How many objects a replay looks at before it lets the queue be delivered. */
#define REPLAY_STEP 4096

struct pcs_event *_Atomic pcs_queue;
_Atomic uint64_t pcs_lost_events;
_Atomic unsigned pcs_sinks_wanting_bytes;

uint64_t pcs_next_epoch(void)
{
    static _Atomic uint64_t last;
    return ++last;
}

static struct pcs_event *new_event(pcslot_event_kind kind, pcslot_runtime *runtime, uint64_t epoch,
                                   size_t tail_size)
{
    struct pcs_event *event = pcs_alloc_dirty(sizeof *event + tail_size);
    if (!event) {
        pcs_lost_events++;
        return NULL;
    }
    runtime->references++;
    *event = (struct pcs_event){
        .kind = kind,
        .epoch = epoch,
        .time = pcs_os_now(),
        .thread = pcs_os_thread_self(),
        .runtime = runtime,
    };
    return event;
}

void pcs_event_free(struct pcs_event *event)
{
    if (event->source)
        pcs_source_release(event->source);
    else
        pcs_script_release(event->script);
    pcs_layout_release((pcslot_layout *)event->code.layout);
    pcs_runtime_release(event->runtime);
    pcs_free(event);
}

static bool push(struct pcs_event *event)
{
    if (!event)
        return false;
    event->next = PCS_RELAXED(&pcs_queue);
    while (!atomic_compare_exchange_weak(&pcs_queue, &event->next, event))
        continue;
    return true;
}

struct pcs_event *pcs_queue_take(void)
{
    struct pcs_event *oldest = NULL;
    for (struct pcs_event *next, *event = atomic_exchange(&pcs_queue, NULL); event; event = next) {
        next = event->next;
        event->next = oldest;
        oldest = event;
    }
    return oldest;
}

bool pcs_queue_script(pcslot_script *script, uint32_t flags)
{
    uint64_t epoch = script->runtime->logging >> PCS_LOG_BITS;
    if (!epoch)
        return true;
    struct pcs_event *event = new_event(PCSLOT_EVENT_SCRIPT, script->runtime, epoch, 0);
    if (event) {
        script->references++;
        event->script = script;
        event->flags = flags;
    }
    return push(event);
}

bool pcs_queue_stop(pcslot_runtime *runtime, uint64_t epoch)
{
    return push(new_event(PCSLOT_EVENT_STOP, runtime, epoch, 0));
}

/* 0 if the object is not being logged. */
static uint64_t epoch_of(const struct pcs_code *code)
{
    const struct pcs_source *source = (const struct pcs_source *)code->extra;
    uint64_t logging = pcs_owner_of(code)->logging;
    bool interpreted = source && source->flags & PCSLOT_CODE_INTERPRETED;
    return interpreted && !(logging & PCSLOT_LOG_INTERPRETED) ? 0 : logging >> PCS_LOG_BITS;
}

/* An event that lacks only its address. A load has room for the bytes if a sink wants them. */
static struct pcs_event *describe(pcslot_event_kind kind, const struct pcs_code *code,
                                  pcslot_code handle, uint64_t epoch)
{
    const char *name = PCS_ACQUIRE(&code->name);
    size_t name_size = strlen(name) + 1;
    size_t length = PCS_RELAXED(&code->range.length);
    bool with_bytes = kind == PCSLOT_EVENT_LOAD && PCS_RELAXED(&pcs_sinks_wanting_bytes);
    struct pcs_event *event =
        new_event(kind, pcs_owner_of(code), epoch, name_size + (with_bytes ? length : 0));
    if (!event)
        return NULL;
    event->code = (pcslot_code_info){
        .size = sizeof event->code,
        .length = length,
        .name = memcpy(event->name, name, name_size),
        .data = PCS_RELAXED(&code->data),
        .layout = PCS_RELAXED(&code->layout),
        .handle = handle,
    };
    pcs_layout_retain(event->code.layout);
    event->bytes = with_bytes ? event->name + name_size : NULL;
    event->source = (struct pcs_source *)code->extra;
    if (event->source) {
        event->source->references++;
        event->script = event->source->script;
        if (event->source->flags & PCSLOT_CODE_INTERPRETED)
            event->flags = PCSLOT_EVENT_INTERPRETED;
    }
    return event;
}

/* Queues a load for a pinned object. Another thread may move or remove it meanwhile, and get its
 * event in first. So this looks again after each push, until its last word is still true. */
static bool announce(const struct pcs_code *code, pcslot_code handle, uint32_t flags)
{
    uint64_t epoch = epoch_of(code);
    pcslot_event_kind kind = PCSLOT_EVENT_LOAD;
    uintptr_t start = atomic_load(&code->range.start);
    while (epoch && start) {
        struct pcs_event *event = describe(kind, code, handle, epoch);
        if (!event)
            return false;
        uintptr_t now = atomic_load(&code->range.start); /* after the event's time was taken */
        start = now ? now : start;
        event->flags |= flags;
        event->code.start = start;
        if (event->bytes && !pcs_os_copy_checked((void *)event->bytes, start, event->code.length))
            event->bytes = NULL;
        push(event);
        now = atomic_load(&code->range.start);
        if (now == start || kind == PCSLOT_EVENT_REMOVE)
            break;
        kind = now ? PCSLOT_EVENT_MOVE : PCSLOT_EVENT_REMOVE;
    }
    return true;
}

void pcs_queue_change(enum pcs_code_change change, const struct pcs_code *code, pcslot_code handle,
                      uintptr_t start)
{
    if (change == PCS_CODE_ADDED) {
        announce(code, handle, 0);
        return;
    }
    uint64_t epoch = epoch_of(code);
    pcslot_event_kind kind = change == PCS_CODE_MOVED ? PCSLOT_EVENT_MOVE : PCSLOT_EVENT_REMOVE;
    struct pcs_event *event = epoch ? describe(kind, code, handle, epoch) : NULL;
    if (event)
        event->code.start = start;
    push(event);
}

bool pcs_queue_replay(const pcslot_runtime *runtime, pcs_ref *cursor)
{
    bool complete = true;
    pcslot_code handle;
    const struct pcs_code *code = NULL;
    pcs_code_pin();
    for (int i = 0; i < REPLAY_STEP && (code = pcs_code_next(cursor, &handle)); i++)
        if (!runtime || pcs_owner_of(code) == runtime)
            complete &= announce(code, handle, PCSLOT_EVENT_REPLAYED);
    pcs_code_unpin();
    if (!code)
        *cursor = 0;
    return complete;
}

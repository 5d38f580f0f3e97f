/* PCSLOT_EVENTS: sinks and a session for a program that knows nothing of them. Such a program may
 * never poll, so a thread delivers. The same thread watches for the file that attaches. */
#include "base/settings.h"
#include "events/events.h"

#include <inttypes.h>
#include <stdio.h>

#define VARIABLE "PCSLOT_EVENTS"
#define DIRECTORY_VARIABLE "PCSLOT_EVENTS_DIR"
#define TICK_NS 50000000u
#define MESSAGE_SIZE (PCS_PATH_SIZE + 256)

enum word {
    JITDUMP,
    PERF_MAP,
    GDB,
    SINK_WORDS,
    ATTACH = SINK_WORDS,
    OFF
};

static const char *const words[OFF] = {"jitdump", "perfmap", "gdb", "attach"};
static const pcslot_sink_kind kinds[SINK_WORDS] = {PCSLOT_SINK_JITDUMP, PCSLOT_SINK_PERF_MAP,
                                                   PCSLOT_SINK_GDB};

struct message {
    char *text;
    size_t size;
};

#define SAY(message, ...) \
    ((message).size ? snprintf((message).text, (message).size, __VA_ARGS__) : 0)

static _Atomic bool configured;
/* These belong to whoever sets `configured`, and then to the thread. */
static uint32_t chosen; /* by word */
static char directory[PCS_PATH_SIZE];
static pcslot_sink sinks[SINK_WORDS];
static bool file_was_there;
static struct pcs_helper ticker;
static _Atomic bool ticking;

static pcslot_status parse(const char *setting, uint32_t *found, struct message message)
{
    *found = 0;
    for (struct pcs_word given; pcs_word_next(&setting, &given);) {
        unsigned word = 0;
        while (word < OFF && !pcs_word_is(given, words[word]))
            word++;
        if (word == OFF && !pcs_word_is_off(given)) {
            SAY(message, "unknown word '%s'; use jitdump, perfmap, gdb, attach or off",
                pcs_word_quote(given).text);
            return PCSLOT_ERR_INVALID;
        }
        *found |= 1u << word;
    }
    if (*found == 1u << ATTACH)
        SAY(message, "'attach' needs a sink, as in 'jitdump,attach'");
    else if (*found > 1u << OFF)
        SAY(message, "'off' must stand alone");
    else
        return PCSLOT_OK;
    return PCSLOT_ERR_INVALID;
}

void pcs_sink_complain(pcslot_status status, void *data)
{
    char text[256];
    snprintf(text, sizeof text, "the %s sink has stopped: %s", (const char *)data,
             pcs_status_message(status));
    pcs_os_complain(text);
}

static void remove_sinks(bool undo)
{
    for (unsigned word = 0; word < SINK_WORDS; word++) {
        if (sinks[word] && undo)
            pcs_sink_undo(sinks[word]);
        else if (sinks[word])
            pcs_sink_remove(sinks[word]);
        sinks[word] = 0;
    }
}

static pcslot_status add_sinks(struct message message)
{
    PCS_EACH_BIT (word, chosen & ((1u << SINK_WORDS) - 1)) {
        /* perf looks for a map in one place only. */
        const char *place = word == JITDUMP    ? directory
                            : word == PERF_MAP ? PCS_TEMPORARY_DIRECTORY
                                               : NULL;
        pcslot_sink_desc desc = {.size = sizeof desc,
                                 .kind = kinds[word],
                                 .directory = place,
                                 .failed = pcs_sink_complain,
                                 .data = (void *)words[word]};
        pcslot_status status = pcs_sink_add(&desc, &sinks[word]);
        if (status != PCSLOT_OK) {
            SAY(message, "cannot start the %s sink%s%s: %s", words[word], place ? " in " : "",
                place ? place : "",
                status == PCSLOT_ERR_UNSUPPORTED ? "the program has its own in the same module"
                                                 : pcs_status_message(status));
            remove_sinks(true);
            return status;
        }
    }
    return PCSLOT_OK;
}

static pcslot_status turn_on(struct message message)
{
    static const pcslot_session_options options = {.size = sizeof options,
                                                   .flags = PCSLOT_SESSION_REPLAY};
    pcslot_status status = add_sinks(message);
    if (status == PCSLOT_OK && (status = pcs_events_start(&options)) != PCSLOT_OK) {
        SAY(message, "cannot start a session: %s", pcs_status_message(status));
        remove_sinks(true);
    }
    return status;
}

static void turn_off(bool undo)
{
    if (sinks[JITDUMP] || sinks[PERF_MAP] || sinks[GDB]) {
        pcs_events_stop();
        remove_sinks(undo);
    }
}

static void follow_file(void)
{
    char text[MESSAGE_SIZE];
    snprintf(text, sizeof text, "%s/pcslot-%" PRId32 ".attach", directory, pcs_os_own_process());
    if (pcs_os_file_is_ours(text) == file_was_there)
        return;
    file_was_there = !file_was_there;
    if (!file_was_there)
        turn_off(false);
    else if (turn_on((struct message){text, sizeof text}) != PCSLOT_OK)
        pcs_os_complain(text);
}

static uint64_t tick(void *unused)
{
    (void)unused;
    if (chosen & 1u << ATTACH)
        follow_file();
    pcs_deliver_in_background();
    return TICK_NS;
}

/* The first tick waits its turn too: a child that is about to exec should leave no files. */
static uint64_t begin_ticking(void *unused)
{
    (void)unused;
    ticker.work = tick;
    return TICK_NS;
}

void pcs_setting_forked(void)
{
    if (ticking)
        pcs_os_helper_start(&ticker, begin_ticking, NULL);
}

/* Spaces and quotes around the name count only if there is such a directory. */
static pcslot_status find_directory(const char *wanted)
{
    char name[PCS_PATH_SIZE];
    struct pcs_word bare = pcs_word_trimmed(wanted);
    pcslot_status status =
        pcs_os_directory(bare.length ? wanted : PCS_TEMPORARY_DIRECTORY, directory);
    if (status == PCSLOT_OK || !bare.length || bare.length == strlen(wanted) ||
        bare.length >= sizeof name)
        return status;
    snprintf(name, sizeof name, "%.*s", (int)bare.length, bare.text);
    return pcs_os_directory(name, directory);
}

static pcslot_status apply(struct message message)
{
    const char *wanted = pcs_os_variable(DIRECTORY_VARIABLE);
    wanted = wanted && *wanted ? wanted : PCS_TEMPORARY_DIRECTORY;
    pcslot_status status = find_directory(wanted);
    if (status != PCSLOT_OK) {
        SAY(message, "cannot use the directory %s: %s", wanted,
            status == PCSLOT_ERR_IO ? "there is none" : pcs_status_message(status));
        return status;
    }
    /* Also so that the thread is started again after a fork. */
    pcs_events_enter();
    pcs_os_monitor_leave();
    if (!(chosen & 1u << ATTACH) && (status = turn_on(message)) != PCSLOT_OK)
        return status;
    ticking = true;
    if ((status = pcs_os_helper_start(&ticker, begin_ticking, NULL)) != PCSLOT_OK) {
        ticking = false;
        SAY(message, "cannot start a thread");
        turn_off(true);
    }
    return status;
}

pcslot_status pcs_events_configure(const char *setting, char *message, size_t message_size)
{
    struct message reason = {NULL, message ? message_size : 0};
    reason.text = message;
    SAY(reason, "%s", setting ? "" : "no setting");
    uint32_t found;
    pcslot_status status = setting ? parse(setting, &found, reason) : PCSLOT_ERR_INVALID;
    if (status != PCSLOT_OK || !found || found == 1u << OFF)
        return status;
    if (atomic_exchange(&configured, true)) {
        SAY(reason, "a setting is in effect already");
        return PCSLOT_ERR_RUNNING;
    }
    chosen = found;
    status = apply(reason);
    if (status != PCSLOT_OK)
        configured = false;
    return status == PCSLOT_ERR_RUNNING ? PCSLOT_ERR_STATE : status; /* a sink was there already */
}

/* After the constructor in root.c. It calls the exported name, which leads to the copy in charge,
 * so a second copy of the library adds nothing. */
__attribute__((constructor(102))) static void read_variable(void)
{
    const char *setting = pcs_os_variable(VARIABLE);
    if (!setting)
        return;
    int saved_errno = pcs_os_errno();
    static const char prefix[] = VARIABLE " is ignored: ";
    char text[MESSAGE_SIZE];
    char *reason = (char *)memcpy(text, prefix, sizeof prefix) + sizeof prefix - 1;
    pcslot_status status = pcslot_events_configure(setting, reason, sizeof text - sizeof prefix);
    if (status != PCSLOT_OK && status != PCSLOT_ERR_RUNNING)
        pcs_os_complain(text);
    pcs_os_set_errno(saved_errno);
}

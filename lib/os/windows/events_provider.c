/* An ETW provider. The system calls on_control on a thread of its own, and also from inside
 * EventRegister, before there is a handle to write with. EventUnregister may wait for such a call.
 */
#include "os/provider.h"

#include <windows.h>

#include <evntprov.h>
#include <stdlib.h>

/* From the Windows SDK's evntprov.h, evntrace.h and winmeta.h; mingw-w64 lacks some. */
#define SET_TRAITS ((EVENT_INFO_CLASS)2)
#define EVENT_METADATA 1
#define PROVIDER_METADATA 2
#define TRACE_LOGGING_CHANNEL 11
#define START_OPCODE 1
#define STOP_OPCODE 2
#define LOG_FILE_FULL 0xc0000188u

enum {
    DISABLE_PROVIDER,
    ENABLE_PROVIDER,
    CAPTURE_STATE
};

/* Bytes of UTF-8. As UTF-16 that fits half of a session's usual buffer. */
#define MAX_TEXT 16000

struct request {
    enum pcs_control control;
    size_t size;
    char filter[];
};

struct pcs_provider {
    const struct pcs_provider_desc *desc;
    REGHANDLE handle;
    wchar_t text[MAX_TEXT + 1];

    SRWLOCK lock; /* guards the rest */
    bool listening;
    bool closed;
    unsigned calls; /* of `control`, in progress */
    struct request *held_back;
};

/* A level or a mask of 0 stands for all. */
static bool is_wanted(const struct pcs_provider_desc *desc, UCHAR level, ULONGLONG any,
                      ULONGLONG all)
{
    return (!level || level >= desc->level) && (!any || any & desc->keyword) &&
           !(all & ~desc->keyword);
}

/* Only a schematized filter is the provider's to read; the system applies the other types itself.
 * Gives false if it is malformed. */
static bool find_filter(const EVENT_FILTER_DESCRIPTOR *given, const char **filter, size_t *size)
{
    EVENT_FILTER_HEADER header;
    if (!given || given->Type != EVENT_FILTER_TYPE_SCHEMATIZED)
        return true;
    if (!given->Ptr || given->Size < sizeof header)
        return false;
    memcpy(&header, (const void *)given->Ptr, sizeof header);
    *filter = (const char *)given->Ptr + sizeof header;
    *size = header.Size - sizeof header;
    return header.Size >= sizeof header && header.Size <= given->Size;
}

/* A capture becomes an enabling: nobody waits for it any more. */
static void hold_back(struct pcs_provider *provider, enum pcs_control control, const char *filter,
                      size_t size)
{
    free(provider->held_back);
    struct request *request = provider->held_back = malloc(sizeof *request + size);
    if (!request)
        return;
    request->control = control == PCS_CONTROL_CAPTURE ? PCS_CONTROL_ENABLE : control;
    request->size = size;
    if (size)
        memcpy(request->filter, filter, size);
}

static void NTAPI on_control(const GUID *source, ULONG code, UCHAR level, ULONGLONG any,
                             ULONGLONG all, EVENT_FILTER_DESCRIPTOR *given, void *data)
{
    (void)source;
    struct pcs_provider *provider = data;
    const char *filter = NULL;
    size_t size = 0;
    bool wanted = code != DISABLE_PROVIDER && is_wanted(provider->desc, level, any, all);
    if (code > CAPTURE_STATE || (code == CAPTURE_STATE && !wanted) ||
        (wanted && !find_filter(given, &filter, &size)))
        return;
    enum pcs_control control = !wanted                   ? PCS_CONTROL_DISABLE
                               : code == ENABLE_PROVIDER ? PCS_CONTROL_ENABLE
                                                         : PCS_CONTROL_CAPTURE;
    AcquireSRWLockExclusive(&provider->lock);
    if (!provider->listening)
        hold_back(provider, control, filter, size);
    if (provider->listening && !provider->closed) {
        provider->calls++;
        ReleaseSRWLockExclusive(&provider->lock);
        provider->desc->control(control, filter, size);
        AcquireSRWLockExclusive(&provider->lock);
        provider->calls--;
    }
    ReleaseSRWLockExclusive(&provider->lock);
}

static ULONG size_of(const void *metadata)
{
    return *(const uint16_t *)metadata;
}

static bool is_in_call(struct pcs_provider *provider)
{
    AcquireSRWLockExclusive(&provider->lock);
    bool in_call = provider->calls;
    ReleaseSRWLockExclusive(&provider->lock);
    return in_call;
}

static DWORD WINAPI unregister(void *data)
{
    struct pcs_provider *provider = data;
    if (provider->handle)
        EventUnregister(provider->handle);
    for (unsigned round = 0; is_in_call(provider); round++)
        pcs_os_pause(round);
    free(provider->held_back);
    free(provider);
    return 0;
}

pcslot_status pcs_os_provider_open(const struct pcs_provider_desc *desc,
                                   struct pcs_provider **provider)
{
    struct pcs_provider *made = calloc(1, sizeof *made);
    if (!made)
        return PCSLOT_ERR_NO_MEMORY;
    made->desc = desc;
    InitializeSRWLock(&made->lock);
    GUID guid;
    _Static_assert(sizeof guid == sizeof desc->guid, "the same layout");
    memcpy(&guid, &desc->guid, sizeof guid);
    ULONG error = EventRegister(&guid, on_control, made, &made->handle);
    if (error) {
        made->handle = 0;
        unregister(made);
        return error == ERROR_ACCESS_DENIED ? PCSLOT_ERR_PERMISSION : PCSLOT_ERR_SYSTEM;
    }
    /* If this fails, the metadata stays in the events' data, where the channel makes decoders look.
     */
    EventSetInformation(made->handle, SET_TRAITS, (void *)desc->traits, size_of(desc->traits));
    *provider = made;
    return PCSLOT_OK;
}

void pcs_os_provider_listen(struct pcs_provider *provider)
{
    AcquireSRWLockExclusive(&provider->lock);
    for (struct request *request; (request = provider->held_back);) {
        provider->held_back = NULL;
        ReleaseSRWLockExclusive(&provider->lock);
        provider->desc->control(request->control, request->filter, request->size);
        free(request);
        AcquireSRWLockExclusive(&provider->lock);
    }
    provider->listening = true;
    ReleaseSRWLockExclusive(&provider->lock);
}

/* Returns the size in bytes, with the NUL. What is not UTF-8 becomes U+FFFD. */
static ULONG widen(const char *text, wchar_t wide[MAX_TEXT + 1])
{
    size_t length = strnlen(text, MAX_TEXT);
    for (int i = 0; i < 3 && (text[length] & 0xc0) == 0x80; i++)
        length--; /* not in the middle of a character */
    int count = length ? MultiByteToWideChar(CP_UTF8, 0, text, (int)length, wide, MAX_TEXT) : 0;
    wide[count] = L'\0';
    return (ULONG)(count + 1) * sizeof *wide;
}

pcslot_status pcs_os_provider_write(struct pcs_provider *provider,
                                    const struct pcs_provider_event *event)
{
    const struct pcs_provider_desc *desc = provider->desc;
    EVENT_DESCRIPTOR descriptor = {
        .Id = event->id,
        .Channel = TRACE_LOGGING_CHANNEL,
        .Level = desc->level,
        .Opcode = event->ends ? STOP_OPCODE : START_OPCODE,
        .Keyword = desc->keyword,
    };
    if (!EventEnabled(provider->handle, &descriptor))
        return PCSLOT_OK;
    EVENT_DATA_DESCRIPTOR parts[4];
    EventDataDescCreate(&parts[0], desc->traits, size_of(desc->traits));
    parts[0].Reserved = PROVIDER_METADATA;
    EventDataDescCreate(&parts[1], event->metadata, size_of(event->metadata));
    parts[1].Reserved = EVENT_METADATA;
    EventDataDescCreate(&parts[2], event->fields, (ULONG)event->fields_size);
    EventDataDescCreate(&parts[3], provider->text, widen(event->text, provider->text));
    switch (
        EventWriteTransfer(provider->handle, &descriptor, NULL, NULL, PCS_COUNT(parts), parts)) {
    case ERROR_SUCCESS:
    case ERROR_NOT_ENOUGH_MEMORY: /* the session's buffers are full */
    case ERROR_MORE_DATA:         /* or smaller than the event */
    case LOG_FILE_FULL:
        return PCSLOT_OK;
    default:
        return PCSLOT_ERR_SYSTEM;
    }
}

/* If the pool refuses the work, the provider stays registered, and deaf. */
void pcs_os_provider_close(struct pcs_provider *provider)
{
    AcquireSRWLockExclusive(&provider->lock);
    provider->closed = true;
    ReleaseSRWLockExclusive(&provider->lock);
    if (is_in_call(provider))
        QueueUserWorkItem(unregister, provider, WT_EXECUTELONGFUNCTION);
    else
        unregister(provider);
}

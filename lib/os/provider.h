/* An ETW provider of self-describing (TraceLogging) events. Only Windows has this. */
#ifndef PCS_PROVIDER_H
#define PCS_PROVIDER_H

#include "os/os.h"

#pragma GCC visibility push(hidden)

struct pcs_provider;

enum pcs_control {
    PCS_CONTROL_DISABLE, /* no trace session wants the provider's level and keyword any more */
    PCS_CONTROL_ENABLE,
    PCS_CONTROL_CAPTURE /* a session waits for the provider to write its state */
};

struct pcs_provider_desc {
    struct {
        uint32_t first;
        uint16_t second;
        uint16_t third;
        uint8_t rest[8];
    } guid;
    const void *traits; /* its name, as metadata that starts with its own 16-bit size */
    uint8_t level;      /* of all its events */
    uint64_t keyword;
    /* Is called on any thread. `filter` is what the session passed for the provider to interpret.
     */
    void (*control)(enum pcs_control control, const void *filter, size_t filter_size);
};

struct pcs_provider_event {
    uint16_t id;
    bool ends;            /* what an earlier event began */
    const void *metadata; /* starts with its own 16-bit size */
    const void *fields;   /* all but the last, packed */
    size_t fields_size;
    const char *text; /* the last: UTF-8, which is written as UTF-16 */
};

/* Registers it. `desc` must stay. Controls are held back until pcs_os_provider_listen, which gives
 * the newest one first. */
pcslot_status pcs_os_provider_open(const struct pcs_provider_desc *desc,
                                   struct pcs_provider **provider);
void pcs_os_provider_listen(struct pcs_provider *provider);
/* For one thread at a time. An event that a session has no room for is no error: the system counts
 * it as lost. */
pcslot_status pcs_os_provider_write(struct pcs_provider *provider,
                                    const struct pcs_provider_event *event);
/* No control begins afterwards. It does not wait for one in progress, which may be the caller. */
void pcs_os_provider_close(struct pcs_provider *provider);

#pragma GCC visibility pop

#endif

/* The perf map: a line of "START LENGTH NAME" for each place that code has had. The format has no
 * time, so an address that is used twice has two names. */
#include "events/sink.h"

#include <inttypes.h>
#include <stdio.h>

static pcslot_status open_map(void *state, const pcslot_sink_desc *desc)
{
    return pcs_output_open(state, desc->directory, "perf", "map");
}

/* The note is the address in the object's last line. */
static pcslot_status write_line(void *state, const pcslot_event *event, uintptr_t *note)
{
    struct pcs_output *output = state;
    if (!event->code || event->kind == PCSLOT_EVENT_REMOVE || *note == event->code->start)
        return PCSLOT_OK;
    *note = event->code->start;
    char numbers[40];
    int length = snprintf(numbers, sizeof numbers, "%" PRIxPTR " %" PRIx64 " ", event->code->start,
                          (uint64_t)event->code->length);
    pcs_buffer_put(&output->buffer, numbers, (size_t)length);
    pcs_buffer_name(&output->buffer, event->code->name, '\n');
    return pcs_output_end_record(output);
}

const struct pcs_sink_type pcs_perf_map_sink = {
    .state_size = sizeof(struct pcs_output),
    .open = open_map,
    .event = write_line,
    .flush = pcs_output_flush,
    .reopen = pcs_output_reopen,
    .close = pcs_output_close,
};

/* A buffered file of whole records, named after the process. */
#include "events/sink.h"

#include <inttypes.h>
#include <stdio.h>

#define WRITE_SIZE ((size_t)64 << 10)

static bool path_of(const struct pcs_output *output, char path[PCS_PATH_SIZE])
{
    int length = snprintf(path, PCS_PATH_SIZE, "%s/%s-%" PRIu32 ".%s", output->directory,
                          output->prefix, output->process, output->suffix);
    return length > 0 && length < PCS_PATH_SIZE;
}

static pcslot_status open_file(struct pcs_output *output)
{
    char path[PCS_PATH_SIZE];
    output->process = (uint32_t)pcs_os_own_process();
    return path_of(output, path) ? pcs_os_file_open(path, &output->file) : PCSLOT_ERR_LIMIT;
}

pcslot_status pcs_output_open(struct pcs_output *output, const char *directory, const char *prefix,
                              const char *suffix)
{
    output->file.handle = -1;
    output->prefix = prefix;
    output->suffix = suffix;
    /* Absolute, for a child that has changed its directory. */
    pcslot_status status =
        pcs_os_directory(directory ? directory : pcs_os_temporary_directory(), output->directory);
    return status == PCSLOT_OK ? open_file(output) : status;
}

pcslot_status pcs_output_flush(void *state)
{
    struct pcs_output *output = state;
    struct pcs_buffer *buffer = &output->buffer;
    pcslot_status status = buffer->failed ? PCSLOT_ERR_NO_MEMORY
                           : buffer->size
                               ? pcs_os_file_append(&output->file, buffer->bytes, buffer->size)
                               : PCSLOT_OK;
    buffer->size = 0;
    if (buffer->capacity > 4 * WRITE_SIZE)
        pcs_buffer_free(buffer);
    return status;
}

pcslot_status pcs_output_end_record(struct pcs_output *output)
{
    bool due = output->buffer.failed || output->buffer.size >= WRITE_SIZE;
    return due ? pcs_output_flush(output) : PCSLOT_OK;
}

pcslot_status pcs_output_reopen(void *state)
{
    struct pcs_output *output = state;
    output->buffer = (struct pcs_buffer){0}; /* not freed, as it may have been about to grow */
    pcs_os_file_close(&output->file);
    return open_file(output);
}

void pcs_output_close(void *state, bool undo)
{
    struct pcs_output *output = state;
    char path[PCS_PATH_SIZE];
    pcs_os_file_close(&output->file);
    if (undo && output->file.created && path_of(output, path))
        pcs_os_file_delete(path);
    pcs_buffer_free(&output->buffer);
}

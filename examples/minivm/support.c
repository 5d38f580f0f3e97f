/* Allocation and fatal errors. */
#include "support.h"

#include "system.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

void fail_at(const char *path, int line, const char *format, ...)
{
    va_list arguments;
    process_seize_stream(stderr); /* of several threads that fail, one reports and exits */
    fflush(stdout);
    fprintf(stderr, "%s:%d: ", path, line);
    va_start(arguments, format);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    fputc('\n', stderr);
    exit(EXIT_PROGRAM);
}

void fail(enum exit_status status, const char *format, ...)
{
    va_list arguments;
    process_seize_stream(stderr); /* of several threads that fail, one reports and exits */
    fflush(stdout);
    fputs("minivm: ", stderr);
    va_start(arguments, format);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    fputc('\n', stderr);
    exit((int)status);
}

void check(pcslot_status status, const char *action)
{
    if (status < 0)
        fail(EXIT_RUNTIME, "cannot %s: %s (%s)", action, pcslot_status_message(status),
             pcslot_status_name(status));
}

void *allocate(size_t count, size_t size)
{
    void *memory = calloc(count, size);
    if (!memory)
        fail(EXIT_RUNTIME, "out of memory");
    return memory;
}

void *grow(void *items, size_t count, size_t size)
{
    if (count & (count - 1)) /* the capacity is the next power of two */
        return items;
    size_t capacity = count ? 2 * count : 1;
    void *larger = capacity <= SIZE_MAX / size ? realloc(items, capacity * size) : NULL;
    if (!larger)
        fail(EXIT_RUNTIME, "out of memory");
    return larger;
}

/* Bytes that grow. */
#include "events/buffer.h"

#include "base/pool.h"

#define FIRST_CAPACITY 1000

uint8_t *pcs_buffer_extend(struct pcs_buffer *buffer, size_t size)
{
    if (!buffer->failed && (!buffer->bytes || size > buffer->capacity - buffer->size)) {
        size_t capacity = 2 * buffer->capacity + size + FIRST_CAPACITY;
        uint8_t *larger = pcs_alloc_dirty(capacity);
        buffer->failed = !larger;
        if (larger) {
            if (buffer->bytes)
                memcpy(larger, buffer->bytes, buffer->size);
            pcs_free(buffer->bytes);
            buffer->bytes = larger;
            buffer->capacity = capacity;
        }
    }
    if (buffer->failed)
        return NULL;
    buffer->size += size;
    return memset(buffer->bytes + buffer->size - size, 0, size);
}

void pcs_buffer_put(struct pcs_buffer *buffer, const void *bytes, size_t size)
{
    uint8_t *place = pcs_buffer_extend(buffer, size);
    if (place)
        memcpy(place, bytes, size);
}

void pcs_buffer_number(struct pcs_buffer *buffer, uint64_t value, size_t size)
{
    pcs_buffer_put(buffer, &value, size);
}

void pcs_buffer_patch(struct pcs_buffer *buffer, size_t at, uint64_t value, size_t size)
{
    if (!buffer->failed)
        memcpy(buffer->bytes + at, &value, size);
}

void pcs_buffer_align(struct pcs_buffer *buffer, size_t from, size_t alignment)
{
    pcs_buffer_extend(buffer, (from - buffer->size) & (alignment - 1));
}

/* 0xff is in no UTF-8 text, and has a meaning of its own in a jitdump's file names. */
static bool is_plain(uint8_t byte)
{
    return byte >= ' ' && byte != 0x7f && byte != 0xff;
}

void pcs_buffer_name(struct pcs_buffer *buffer, const char *name, char end)
{
    static const char digits[] = "0123456789abcdef";
    for (const uint8_t *at = (const uint8_t *)(*name ? name : "(anonymous)"); *at;) {
        const uint8_t *run = at;
        while (is_plain(*at))
            at++;
        pcs_buffer_put(buffer, run, (size_t)(at - run));
        if (*at) {
            pcs_buffer_put(buffer, (char[]){'\\', 'x', digits[*at >> 4], digits[*at & 15]}, 4);
            at++;
        }
    }
    pcs_buffer_put(buffer, &end, 1);
}

void pcs_buffer_free(struct pcs_buffer *buffer)
{
    pcs_free(buffer->bytes);
    *buffer = (struct pcs_buffer){0};
}

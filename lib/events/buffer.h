/* Bytes that grow. After a failure it takes no more, so a writer tests `failed` once. Numbers are
 * written in the machine's order, which is assumed to be little-endian. */
#ifndef PCS_BUFFER_H
#define PCS_BUFFER_H

#include "internal.h"

#pragma GCC visibility push(hidden)

struct pcs_buffer {
    uint8_t *bytes;
    size_t size;
    size_t capacity;
    bool failed;
};

/* Appends zeros. Returns where they are, or NULL. */
uint8_t *pcs_buffer_extend(struct pcs_buffer *buffer, size_t size);
void pcs_buffer_put(struct pcs_buffer *buffer, const void *bytes, size_t size);
void pcs_buffer_number(struct pcs_buffer *buffer, uint64_t value, size_t size);
/* Overwrites a number that was written earlier. */
void pcs_buffer_patch(struct pcs_buffer *buffer, size_t at, uint64_t value, size_t size);
void pcs_buffer_align(struct pcs_buffer *buffer, size_t from, size_t alignment);
/* A name and the byte that ends it. Control characters become \xNN, so that it stays on one line in
 * every tool, and an empty name becomes "(anonymous)". */
void pcs_buffer_name(struct pcs_buffer *buffer, const char *name, char end);
void pcs_buffer_free(struct pcs_buffer *buffer);

#pragma GCC visibility pop

#endif

/* Writes .eh_frame sections of one function, with absolute addresses. */
#ifndef TESTS_BLOB_H
#define TESTS_BLOB_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* A CIE after its length: version 1, factors 1 and -8; the CFA is rsp + 8, the pc at CFA - 8. */
static const uint8_t plain_cie[] = {0, 0, 0, 0, 1, 0, 1, 0x78, 16, 0x0c, 7, 8, 0x90, 1};

/* How much larger than its CIE and its instructions a section is. */
#define BLOB_OVERHEAD 32

struct blob {
    size_t cie_size; /* at least that of plain_cie; nops fill the rest */
    uint64_t start;
    uint64_t length;
    const void *instructions;
    size_t size;
};

static inline uint8_t *put_bytes(uint8_t *out, const void *bytes, size_t size)
{
    return (uint8_t *)(size ? memcpy(out, bytes, size) : out) + size;
}

/* `out` holds zeros. Returns the section's size. */
static inline size_t write_blob(uint8_t *out, struct blob blob)
{
    uint32_t fde_head[] = {(uint32_t)(20 + blob.size), (uint32_t)(blob.cie_size + 8)};
    put_bytes(put_bytes(out, &blob.cie_size, 4), plain_cie, sizeof plain_cie);
    out = put_bytes(out + 4 + blob.cie_size, fde_head, sizeof fde_head);
    out = put_bytes(put_bytes(out, &blob.start, 8), &blob.length, 8);
    put_bytes(out, blob.instructions, blob.size);
    return BLOB_OVERHEAD + blob.cie_size + blob.size;
}

#endif

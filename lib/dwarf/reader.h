/* A cursor over DWARF data that never reads out of bounds. After a failure it gives zeros, so a
 * caller can read a whole record and test `failed` once. */
#ifndef PCS_READER_H
#define PCS_READER_H

#include "internal.h"

#pragma GCC visibility push(hidden)

enum {
    DW_EH_PE_absptr = 0x00,
    DW_EH_PE_uleb128 = 0x01,
    DW_EH_PE_udata2 = 0x02,
    DW_EH_PE_udata4 = 0x03,
    DW_EH_PE_udata8 = 0x04,
    DW_EH_PE_sleb128 = 0x09,
    DW_EH_PE_sdata2 = 0x0a,
    DW_EH_PE_sdata4 = 0x0b,
    DW_EH_PE_sdata8 = 0x0c,
    DW_EH_PE_format_mask = 0x0f,
    DW_EH_PE_pcrel = 0x10,
    DW_EH_PE_datarel = 0x30,
    DW_EH_PE_base_mask = 0x70,
    DW_EH_PE_indirect = 0x80,
    DW_EH_PE_omit = 0xff,
};

struct pcs_reader {
    const uint8_t *at;
    const uint8_t *end;
    uintptr_t origin; /* added to `at` gives the address that the data was written for */
    bool failed;
};

PCS_INLINE bool pcs_read_more(const struct pcs_reader *reader)
{
    return reader->at < reader->end;
}

PCS_INLINE void pcs_read_fail(struct pcs_reader *reader)
{
    reader->at = reader->end;
    reader->failed = true;
}

PCS_INLINE uint8_t pcs_read_byte(struct pcs_reader *reader)
{
    if (pcs_read_more(reader))
        return *reader->at++;
    pcs_read_fail(reader);
    return 0;
}

uint64_t pcs_read_unsigned(struct pcs_reader *reader, size_t size);
int64_t pcs_read_signed(struct pcs_reader *reader, size_t size);
uint64_t pcs_read_uleb(struct pcs_reader *reader);
int64_t pcs_read_sleb(struct pcs_reader *reader);
/* A pointer in a DW_EH_PE encoding. Indirection is left to the caller. */
uintptr_t pcs_read_pointer(struct pcs_reader *reader, uint8_t encoding);
/* The next `size` bytes, as a reader of their own. */
struct pcs_reader pcs_read_block(struct pcs_reader *reader, uint64_t size);

#pragma GCC visibility pop

#endif

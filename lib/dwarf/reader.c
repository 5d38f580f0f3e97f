/* DWARF's number formats, on a little-endian machine. */
#include "dwarf/reader.h"

struct pcs_reader pcs_read_block(struct pcs_reader *reader, uint64_t size)
{
    if (size > (uint64_t)(reader->end - reader->at)) {
        pcs_read_fail(reader);
        return *reader;
    }
    struct pcs_reader block = *reader;
    block.end = reader->at += size;
    return block;
}

uint64_t pcs_read_unsigned(struct pcs_reader *reader, size_t size)
{
    uint64_t value = 0;
    for (size_t i = 0; i < size; i++)
        value |= (uint64_t)pcs_read_byte(reader) << 8 * i;
    return value;
}

static int64_t extend_sign(uint64_t value, size_t bits)
{
    uint64_t sign = (uint64_t)1 << (bits < 64 ? bits - 1 : 63);
    return (int64_t)((value ^ sign) - sign);
}

int64_t pcs_read_signed(struct pcs_reader *reader, size_t size)
{
    return extend_sign(pcs_read_unsigned(reader, size), 8 * size);
}

static uint64_t read_leb(struct pcs_reader *reader, size_t *bits)
{
    uint64_t value = 0;
    uint8_t byte;
    *bits = 0;
    do {
        byte = pcs_read_byte(reader);
        if (*bits < 64)
            value |= (uint64_t)(byte & 0x7f) << *bits;
        *bits += 7;
    } while (byte & 0x80);
    return value;
}

uint64_t pcs_read_uleb(struct pcs_reader *reader)
{
    size_t bits;
    return read_leb(reader, &bits);
}

int64_t pcs_read_sleb(struct pcs_reader *reader)
{
    size_t bits;
    uint64_t value = read_leb(reader, &bits);
    return extend_sign(value, bits);
}

static uint64_t read_format(struct pcs_reader *reader, unsigned format)
{
    switch (format) {
    case DW_EH_PE_absptr:
    case DW_EH_PE_udata8:
    case DW_EH_PE_sdata8:
        return pcs_read_unsigned(reader, 8);
    case DW_EH_PE_udata2:
        return pcs_read_unsigned(reader, 2);
    case DW_EH_PE_udata4:
        return pcs_read_unsigned(reader, 4);
    case DW_EH_PE_sdata2:
        return (uint64_t)pcs_read_signed(reader, 2);
    case DW_EH_PE_sdata4:
        return (uint64_t)pcs_read_signed(reader, 4);
    case DW_EH_PE_uleb128:
        return pcs_read_uleb(reader);
    case DW_EH_PE_sleb128:
        return (uint64_t)pcs_read_sleb(reader);
    default:
        pcs_read_fail(reader);
        return 0;
    }
}

uintptr_t pcs_read_pointer(struct pcs_reader *reader, uint8_t encoding)
{
    uintptr_t here = (uintptr_t)reader->at + reader->origin;
    uintptr_t value = read_format(reader, encoding & DW_EH_PE_format_mask);
    switch (encoding & DW_EH_PE_base_mask) {
    case DW_EH_PE_absptr:
        return value;
    case DW_EH_PE_pcrel:
        return value ? here + value : 0;
    default:
        pcs_read_fail(reader);
        return 0;
    }
}

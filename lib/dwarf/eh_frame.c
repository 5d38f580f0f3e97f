/* Parses CIEs and FDEs, and finds the FDE for an address. */
#include "dwarf/eh_frame.h"

/* A CIE is read again for each FDE, and copied for each when the code is published. */
#define MAX_CIE_SIZE 1024

struct encodings {
    uint8_t address;
    uint8_t lsda;
    bool has_data;
};

/* The body of the record at the cursor; empty at the terminator. */
static struct pcs_reader read_record(struct pcs_reader *cursor)
{
    uint64_t length = pcs_read_unsigned(cursor, 4);
    return pcs_read_block(cursor, length == UINT32_MAX ? pcs_read_unsigned(cursor, 8) : length);
}

static bool read_augmentation(const uint8_t *letters, struct pcs_reader data, struct pcs_fde *fde,
                              struct encodings *encodings)
{
    for (; *letters; letters++) {
        if (*letters == 'R') {
            encodings->address = pcs_read_byte(&data);
        } else if (*letters == 'L') {
            encodings->lsda = pcs_read_byte(&data);
        } else if (*letters == 'P') {
            uint8_t encoding = pcs_read_byte(&data);
            fde->personality = pcs_read_pointer(&data, encoding);
            fde->personality_indirect = encoding & DW_EH_PE_indirect;
        } else if (*letters == 'S') {
            fde->signal_frame = true;
        } else if (*letters == 'B') {
            fde->b_key = true;
        } else if (*letters != 'G') { /* a frame with memory tags */
            return false;
        }
    }
    return !data.failed && !(encodings->address & DW_EH_PE_indirect);
}

static bool read_cie(struct pcs_reader cursor, struct pcs_fde *fde, struct encodings *encodings)
{
    struct pcs_reader body = read_record(&cursor);
    if (body.end - body.at > MAX_CIE_SIZE || pcs_read_unsigned(&body, 4) != 0)
        return false;
    uint8_t version = pcs_read_byte(&body);
    const uint8_t *letters = body.at;
    while (pcs_read_byte(&body))
        continue;
    fde->code_factor = pcs_read_uleb(&body);
    fde->data_factor = pcs_read_sleb(&body);
    fde->return_column = version == 1 ? pcs_read_byte(&body) : pcs_read_uleb(&body);
    if (body.failed || (version != 1 && version != 3))
        return false;
    *encodings = (struct encodings){DW_EH_PE_absptr, DW_EH_PE_omit, *letters != '\0'};
    if (encodings->has_data) {
        struct pcs_reader data = pcs_read_block(&body, pcs_read_uleb(&body));
        if (*letters != 'z' || !read_augmentation(letters + 1, data, fde, encodings))
            return false;
    }
    fde->initial = body;
    return !body.failed;
}

static bool read_fde(struct pcs_reader cie, struct pcs_reader body, struct pcs_fde *fde)
{
    struct encodings encodings;
    *fde = (struct pcs_fde){0};
    if (!read_cie(cie, fde, &encodings))
        return false;
    fde->start = pcs_read_pointer(&body, encodings.address);
    fde->length = pcs_read_pointer(&body, encodings.address & DW_EH_PE_format_mask);
    struct pcs_reader data = pcs_read_block(&body, encodings.has_data ? pcs_read_uleb(&body) : 0);
    if (encodings.lsda != DW_EH_PE_omit) {
        fde->lsda = pcs_read_pointer(&data, encodings.lsda);
        fde->lsda_indirect = encodings.lsda & DW_EH_PE_indirect;
    }
    fde->instructions = body;
    return !body.failed && !data.failed;
}

pcslot_status pcs_fde_next(const struct pcs_reader *section, struct pcs_reader *cursor,
                           struct pcs_fde *fde)
{
    while (pcs_read_more(cursor)) {
        struct pcs_reader body = read_record(cursor);
        if (!body.failed && !pcs_read_more(&body))
            break;
        const uint8_t *field = body.at;
        uint64_t back = pcs_read_unsigned(&body, 4);
        if (body.failed || back > (uint64_t)(field - section->at))
            return PCSLOT_ERR_BAD_UNWIND_INFO;
        if (back) {
            struct pcs_reader cie = *section;
            cie.at = field - back;
            return read_fde(cie, body, fde) ? PCSLOT_OK : PCSLOT_ERR_BAD_UNWIND_INFO;
        }
    }
    return PCSLOT_END;
}

pcslot_status pcs_fde_search(const struct pcs_reader *section, uintptr_t address,
                             struct pcs_fde *fde)
{
    struct pcs_reader cursor = *section;
    pcslot_status status;
    while ((status = pcs_fde_next(section, &cursor, fde)) == PCSLOT_OK)
        if (address - fde->start < fde->length)
            return PCSLOT_OK;
    return status == PCSLOT_END ? PCSLOT_ERR_NO_UNWIND_INFO : status;
}

/* A reader for the whole segment that holds `address`. */
static bool segment_reader(const struct pcs_module *module, uintptr_t address,
                           struct pcs_reader *reader)
{
    struct pcs_span segment;
    if (!pcs_os_module_segment(module, address, PCS_SEGMENT_ANY, &segment))
        return false;
    *reader = (struct pcs_reader){.at = segment.start, .end = segment.end};
    return true;
}

/* The table has pairs of offsets from the header, for a function and its FDE, in order. Gives the
 * FDE of the last function that starts at or before `address`, or 0. */
static uintptr_t search_table(uintptr_t header, const uint8_t *table, size_t count,
                              uintptr_t address)
{
    uintptr_t found = 0;
    for (size_t low = 0, high = count; low < high;) {
        size_t middle = (low + high) / 2;
        int32_t pair[2];
        memcpy(pair, table + middle * sizeof pair, sizeof pair);
        if (header + (uintptr_t)(intptr_t)pair[0] <= address) {
            found = header + (uintptr_t)(intptr_t)pair[1];
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return found;
}

static pcslot_status find_by_header(const struct pcs_module *module, const uint8_t *header,
                                    uintptr_t address, struct pcs_fde *fde)
{
    struct pcs_reader reader;
    struct pcs_reader section;
    if (!segment_reader(module, (uintptr_t)header, &reader))
        return PCSLOT_ERR_BAD_UNWIND_INFO;
    reader.at = header;
    uint8_t version = pcs_read_byte(&reader);
    uint8_t pointer_encoding = pcs_read_byte(&reader);
    uint8_t count_encoding = pcs_read_byte(&reader);
    uint8_t table_encoding = pcs_read_byte(&reader);
    uintptr_t eh_frame = pcs_read_pointer(&reader, pointer_encoding);
    if (version != 1 || reader.failed || !segment_reader(module, eh_frame, &section))
        return PCSLOT_ERR_BAD_UNWIND_INFO;
    section.at = (const uint8_t *)eh_frame;
    if (count_encoding == DW_EH_PE_omit || table_encoding != (DW_EH_PE_datarel | DW_EH_PE_sdata4))
        return pcs_fde_search(&section, address, fde);

    size_t count = pcs_read_pointer(&reader, count_encoding);
    if (reader.failed || count > (size_t)(reader.end - reader.at) / 8)
        return PCSLOT_ERR_BAD_UNWIND_INFO;
    uintptr_t found = search_table((uintptr_t)header, reader.at, count, address);
    if (!found)
        return PCSLOT_ERR_NO_UNWIND_INFO;
    if (!segment_reader(module, found, &section))
        return PCSLOT_ERR_BAD_UNWIND_INFO;
    struct pcs_reader cursor = section;
    cursor.at = (const uint8_t *)found;
    if (pcs_fde_next(&section, &cursor, fde) != PCSLOT_OK)
        return PCSLOT_ERR_BAD_UNWIND_INFO;
    return address - fde->start < fde->length ? PCSLOT_OK : PCSLOT_ERR_NO_UNWIND_INFO;
}

pcslot_status pcs_fde_find(const struct pcs_module *module, uintptr_t address, struct pcs_fde *fde)
{
    const uint8_t *header = pcs_os_module_eh_frame_hdr(module);
    if (header)
        return find_by_header(module, header, address, fde);
    struct pcs_span span;
    if (!pcs_os_module_eh_frame(module, &span))
        return PCSLOT_ERR_NO_UNWIND_INFO;
    return pcs_fde_search(&(struct pcs_reader){.at = span.start, .end = span.end}, address, fde);
}

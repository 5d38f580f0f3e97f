/* Each stretch of code with one rule gets an entry that has no prologue, so that all its codes
 * always apply. The entries are chained to one that is empty, which makes them a single function:
 * the system takes a jump out of a function for the end of an epilogue. */
#include "code/windows_table.h"

#include "dwarf/cfi.h"
#include "os/windows/unwind_data.h"
#include "win64.h"

#define WORD_SIZE ((int32_t)PCS_WORD)

struct writer {
    const pcslot_code_info *code;
    RUNTIME_FUNCTION *entries; /* NULL to measure */
    size_t count;
    size_t size;
    uintptr_t covered; /* the end of the last entry */
    RUNTIME_FUNCTION parent;
};

/* A save for each register, the frame register's code, an allocation, and padding. */
struct description {
    struct pcs_unwind_info info;
    struct pcs_unwind_code codes[3 * PCS_SAVED_COUNT + 1 + 3 + 1];
};

/* Returns the bytes' distance from the code's start. */
static DWORD put(struct writer *w, const void *bytes, size_t size)
{
    uintptr_t place = (uintptr_t)w->entries + w->size;
    if (w->entries)
        memcpy((void *)place, bytes, size);
    w->size += size;
    return (DWORD)(place - w->code->start);
}

static void add_code(struct description *d, enum pcs_unwind_operation operation, unsigned detail)
{
    d->codes[d->info.code_count++] = (struct pcs_unwind_code){0, operation & 15, detail & 15};
}

static void add_operand(struct description *d, int64_t value)
{
    memcpy(&d->codes[d->info.code_count], &value, sizeof(uint32_t));
    d->info.code_count += 2;
}

/* `size` is the distance from the frame's base to the caller's sp. */
static void add_save(struct description *d, const struct pcs_row *row, unsigned number,
                     int64_t size)
{
    if (row->registers[number].how != PCS_AT_OFFSET)
        return;
    add_code(d, PCS_UWOP_SAVE_FAR, pcs_encoding_of(number));
    add_operand(d, size + row->registers[number].operand);
}

static bool describe(const struct pcs_row *row, struct description *d)
{
    const struct pcs_column slot = row->registers[PCS_REG_PC];
    unsigned base = row->cfa.base;
    if (row->cfa.how != PCS_IS_OFFSET || (base != PCS_REG_SP && pcs_saved_index(base) < 0) ||
        row->registers[PCS_REG_SP].how != PCS_SAME || slot.how != PCS_AT_OFFSET ||
        slot.operand != -WORD_SIZE || row->cfa.operand % WORD_SIZE)
        return false;
    int64_t lowest = -WORD_SIZE;
    for (int i = 0; i < PCS_SAVED_COUNT; i++) {
        struct pcs_column column = row->registers[pcs_saved_number[i]];
        if (column.how != PCS_SAME && column.how != PCS_AT_OFFSET)
            return false;
        if (column.how == PCS_AT_OFFSET && column.operand < lowest)
            lowest = column.operand;
    }
    /* Everything must lie above the frame's base, which can be a little below a frame register. */
    int64_t below = -(row->cfa.operand + lowest);
    int64_t units = below > 0 ? (below + PCS_FRAME_UNIT - 1) / PCS_FRAME_UNIT : 0;
    if (units > (base == PCS_REG_SP ? 0 : PCS_MAX_FRAME_OFFSET))
        return false;
    int64_t size = row->cfa.operand + units * PCS_FRAME_UNIT;

    *d = (struct description){.info = {.version = 1, .flags = UNW_FLAG_CHAININFO}};
    for (int i = 0; i < PCS_SAVED_COUNT; i++)
        if (pcs_saved_number[i] != base)
            add_save(d, row, pcs_saved_number[i], size);
    if (base != PCS_REG_SP) {
        d->info.frame_register = pcs_encoding_of(base) & 15;
        d->info.frame_offset = (unsigned)units & 15;
        add_code(d, PCS_UWOP_SET_FRAME, 0);
        add_save(d, row, base, size);
    }
    if (size > WORD_SIZE) {
        add_code(d, PCS_UWOP_ALLOC_LARGE, 1);
        add_operand(d, size - WORD_SIZE);
    }
    return true;
}

static bool add_entry(struct writer *w, uintptr_t begin, uintptr_t end, const struct pcs_row *row)
{
    end = end < w->code->length ? end : w->code->length;
    if (begin >= end)
        return true;
    struct description d;
    if (begin < w->covered || !describe(row, &d))
        return false;
    DWORD place = put(w, &d, pcs_unwind_info_size(&d.info));
    put(w, &w->parent, sizeof w->parent);
    if (w->entries)
        w->entries[w->count] = (RUNTIME_FUNCTION){(DWORD)begin, (DWORD)end, place};
    w->count++;
    w->covered = end;
    return true;
}

/* From the last entry to `end`, by the rules of an edge, or with NULL of the body. */
static bool add_described(struct writer *w, uintptr_t end, const pcslot_edge *edge)
{
    const pcslot_layout *layout = pcs_layout_of(w->code);
    struct pcs_row row = {.cfa = {(int32_t)layout->frame_size, PCS_IS_OFFSET, PCS_REG_SP}};
    if (edge)
        row.cfa.operand = (int32_t)edge->frame_size;
    else if (layout->kind == PCSLOT_LAYOUT_FRAME_POINTER)
        row.cfa = (struct pcs_column){-layout->saved[0], PCS_IS_OFFSET, PCS_REG_FP};
    row.registers[PCS_REG_PC] = (struct pcs_column){-WORD_SIZE, PCS_AT_OFFSET, 0};
    for (int i = 0; i < PCS_SAVED_COUNT; i++)
        if (pcs_layout_saves(layout, edge, i))
            row.registers[pcs_saved_number[i]] =
                (struct pcs_column){layout->saved[i], PCS_AT_OFFSET, 0};
    return add_entry(w, w->covered, end, &row);
}

static bool add_edges(struct writer *w, const pcslot_layout *layout)
{
    for (size_t i = 0; i < layout->edge_count; i++)
        if (!add_described(w, layout->edges[i].begin, NULL) ||
            !add_described(w, layout->edges[i].end, &layout->edges[i]))
            return false;
    return add_described(w, w->code->length, NULL);
}

/* A personality routine expects libgcc's unwinder, so a function that has one cannot be described.
 */
static bool add_rows(struct writer *w, const pcslot_layout *layout, const struct pcs_fde *fde)
{
    uintptr_t start = fde->start - layout->eh_frame_base;
    for (uintptr_t at = 0, next; at < fde->length; at = next) {
        struct pcs_row row;
        if (fde->personality || fde->signal_frame ||
            pcs_cfi_row(fde, fde->start + at, &row) != PCSLOT_OK)
            return false;
        next = row.length && row.length < fde->length - at ? at + row.length : fde->length;
        if (!add_entry(w, start + at, start + next, &row))
            return false;
    }
    return true;
}

/* In the order of their addresses, as the table is searched by halving. */
static bool add_functions(struct writer *w, const pcslot_layout *layout)
{
    for (uintptr_t from = layout->eh_frame_base;;) {
        struct pcs_reader cursor = layout->eh_frame;
        struct pcs_fde lowest = {.start = UINTPTR_MAX};
        for (struct pcs_fde fde; pcs_fde_next(&layout->eh_frame, &cursor, &fde) == PCSLOT_OK;)
            if (fde.length && fde.start >= from && fde.start < lowest.start)
                lowest = fde;
        if (!lowest.length || lowest.start - layout->eh_frame_base >= w->code->length)
            return w->count != 0;
        if (!add_rows(w, layout, &lowest))
            return false;
        from = lowest.start + 1;
    }
}

static bool add_all(struct writer *w)
{
    const pcslot_layout *layout = pcs_layout_of(w->code);
    const struct pcs_unwind_info empty = {.version = 1};
    w->parent = (RUNTIME_FUNCTION){0, (DWORD)w->code->length, put(w, &empty, sizeof empty)};
    return layout->kind == PCSLOT_LAYOUT_EH_FRAME ? add_functions(w, layout) : add_edges(w, layout);
}

pcslot_status pcs_function_table_measure(const pcslot_code_info *code,
                                         struct pcs_function_table *table)
{
    struct writer w = {.code = code};
    if (!add_all(&w))
        return PCSLOT_ERR_UNSUPPORTED;
    *table = (struct pcs_function_table){w.count, w.count * sizeof(RUNTIME_FUNCTION) + w.size};
    return PCSLOT_OK;
}

void pcs_function_table_write(const pcslot_code_info *code, const struct pcs_function_table *table,
                              RUNTIME_FUNCTION *out)
{
    add_all(&(struct writer){.code = code, .entries = out, .size = table->count * sizeof *out});
}

/* Announces code objects to the system's unwinder, as function tables.
 *
 * A table's offsets have 32 bits and count from its base. The system gives all addresses from the
 * base on to that table, so the base must be the code's start, and the table must lie within 4 GiB
 * above it. Tables come from shelves, which are mapped where they are needed and then kept. */
#include "code/announcement.h"
#include "code/windows_table.h"

#define REACH ((uintptr_t)1 << 32)
#define SHELF_SIZE ((size_t)64 << 10)
#define SMALLEST_PLACE ((size_t)64)

struct place {
    struct place *next;
};

/* Pages that are divided into places of one size. */
struct shelf {
    struct shelf *next;
    uintptr_t start;
    uintptr_t end;
    size_t place_size;
    struct place *free;
};

struct pcs_announcement {
    struct pcs_function_table table;
    struct shelf *shelf;
    void *place;
};

static struct shelf *shelves;

static void give(struct shelf *shelf, struct place *place)
{
    place->next = shelf->free;
    shelf->free = place;
}

static struct shelf *shelf_above(const pcslot_code_info *code, size_t place_size)
{
    uintptr_t low = code->start + code->length;
    uintptr_t high = code->start + REACH;
    for (struct shelf *shelf = shelves; shelf; shelf = shelf->next)
        if (shelf->free && shelf->place_size == place_size && shelf->start >= low &&
            shelf->end <= high)
            return shelf;
    size_t size = place_size > SHELF_SIZE ? place_size : SHELF_SIZE;
    struct shelf *shelf = pcs_alloc(sizeof *shelf);
    uintptr_t start = shelf ? (uintptr_t)pcs_map_between(low, high, size) : 0;
    if (!start) {
        pcs_free(shelf);
        return NULL;
    }
    *shelf = (struct shelf){shelves, start, start + size, place_size, NULL};
    give(shelf, (struct place *)start);
    for (uintptr_t at = start + place_size; at < shelf->end; at += place_size)
        give(shelf, (struct place *)at);
    return shelves = shelf;
}

pcslot_status pcs_announcement_create(const pcslot_code_info *code, struct pcs_announcement **made)
{
    struct pcs_function_table table;
    pcslot_status status = pcs_function_table_measure(code, &table);
    if (status != PCSLOT_OK)
        return status;
    *made = pcs_alloc(sizeof **made);
    if (!*made)
        return PCSLOT_ERR_NO_MEMORY;
    (*made)->table = table;
    return PCSLOT_OK;
}

void pcs_announcement_destroy(struct pcs_announcement *announcement)
{
    pcs_free(announcement);
}

pcslot_status pcs_announce(struct pcs_announcement *a, const pcslot_code_info *code)
{
    size_t place_size = SMALLEST_PLACE;
    while (place_size < a->table.size)
        place_size *= 2;
    a->shelf = shelf_above(code, place_size);
    if (!a->shelf)
        return PCSLOT_ERR_NO_MEMORY;
    a->place = a->shelf->free;
    a->shelf->free = a->shelf->free->next;
    pcs_function_table_write(code, &a->table, a->place);
    if (RtlAddFunctionTable(a->place, (DWORD)a->table.count, code->start))
        return PCSLOT_OK;
    give(a->shelf, a->place);
    return PCSLOT_ERR_NO_MEMORY;
}

void pcs_withdraw(struct pcs_announcement *a)
{
    RtlDeleteFunctionTable(a->place);
    give(a->shelf, a->place);
}

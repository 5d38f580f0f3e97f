/* Adds, moves, removes and looks up code objects. Nothing here takes a lock. */
#include "code/code.h"
#include "os/os.h"

static struct pcs_radix code_index;
struct pcs_range_set pcs_codes = {.pool = PCS_POOL(struct pcs_code), .index = &code_index};
_Atomic uint64_t pcs_code_epoch;

/* A runtime may register code that was linked into a module, as V8's built-ins are. */
static void note_place(uintptr_t start)
{
    struct pcs_module module;
    struct pcs_span text;
    if (pcs_os_module_find(start, &module) &&
        pcs_os_module_segment(&module, start, PCS_SEGMENT_TEXT, &text))
        pcs_code_epoch++;
}

pcslot_status pcs_code_add(const pcslot_code_info *info, pcslot_code *code)
{
    if (!pcs_struct_ok(info, sizeof *info))
        return PCSLOT_ERR_INVALID;
    const char *name = info->name ? info->name : "";
    size_t name_size = strnlen(name, PCSLOT_MAX_NAME_LENGTH + 1) + 1;
    if (name_size > PCSLOT_MAX_NAME_LENGTH + 1)
        return PCSLOT_ERR_LIMIT;
    struct pcs_code *object;
    char *long_name = NULL;
    if (name_size > sizeof object->short_name && !(long_name = pcs_alloc(name_size)))
        return PCSLOT_ERR_NO_MEMORY;
    struct pcs_range *range;
    pcslot_status status = pcs_range_create(&pcs_codes, info->start, info->length, &range);
    if (status != PCSLOT_OK) {
        pcs_free(long_name);
        return status;
    }
    object = (struct pcs_code *)range;
    pcs_layout_retain(info->layout);
    /* Each release pairs with an acquire in describe(), for readers with a stale handle. */
    PCS_RELEASE(&object->name, memcpy(long_name ? long_name : object->short_name, name, name_size));
    PCS_RELEASE(&object->data, info->data);
    PCS_RELEASE(&object->layout, info->layout);
    pcslot_code handle = pcs_range_publish(range);
    note_place(info->start);
    if (code)
        *code = handle;
    return PCSLOT_OK;
}

void pcs_code_commit(struct pcs_code *code)
{
    uintptr_t start = PCS_RELAXED(&code->range.reserved);
    pcs_range_commit(&pcs_codes, &code->range);
    pcs_range_unclaim(&pcs_codes, &code->range);
    note_place(start);
}

pcslot_status pcs_code_move(pcslot_code code, uintptr_t start)
{
    struct pcs_range *range;
    pcslot_status status = pcs_range_claim(&pcs_codes, code, PCS_RANGE_ALONE, &range);
    if (status != PCSLOT_OK)
        return status;
    status = pcs_range_reserve(&pcs_codes, range, start);
    if (status == PCSLOT_OK)
        status = pcs_range_check_reserved(&pcs_codes, range);
    if (status == PCSLOT_OK)
        pcs_code_commit((struct pcs_code *)range);
    else
        pcs_range_unclaim(&pcs_codes, range);
    return status;
}

pcslot_status pcs_code_remove(pcslot_code code)
{
    struct pcs_range *range;
    pcslot_status status = pcs_range_claim(&pcs_codes, code, PCS_RANGE_ALONE, &range);
    if (status != PCSLOT_OK)
        return status;
    struct pcs_code *object = (struct pcs_code *)range;
    if (PCS_ACQUIRE(&object->publication))
        pcs_code_unpublish(object);
    char *name = PCS_RELAXED(&object->name);
    char *long_name = name == object->short_name ? NULL : name;
    const pcslot_layout *layout = PCS_RELAXED(&object->layout);
    pcs_range_remove(&pcs_codes, range);
    pcs_free(long_name);
    pcs_layout_release((pcslot_layout *)layout);
    return PCSLOT_OK;
}

static bool describe(const struct pcs_range *range, pcslot_code handle, uintptr_t start,
                     pcslot_code_info *info)
{
    const struct pcs_code *object = (const struct pcs_code *)range;
    size_t length = PCS_ACQUIRE(&range->length);
    const char *name = PCS_ACQUIRE(&object->name);
    void *data = PCS_ACQUIRE(&object->data);
    const pcslot_layout *layout = PCS_ACQUIRE(&object->layout);
    if (!start || !pcs_range_is(range, handle))
        return false;
    *info = (pcslot_code_info){info->size, start, length, name, data, layout, handle};
    return true;
}

pcslot_status pcs_code_get(pcslot_code code, pcslot_code_info *info)
{
    if (!info || info->size < sizeof *info)
        return PCSLOT_ERR_INVALID;
    struct pcs_range *range = pcs_range_get(&pcs_codes, code);
    return range && describe(range, code, PCS_ACQUIRE(&range->start), info) ? PCSLOT_OK
                                                                            : PCSLOT_ERR_NOT_FOUND;
}

bool pcs_code_lookup(uintptr_t address, pcslot_code_info *info)
{
    uint64_t handle;
    uintptr_t start;
    struct pcs_range *range = pcs_range_find(&pcs_codes, address, &handle, &start);
    return (range && describe(range, handle, start, info)) || pcs_code_maps_lookup(address, info);
}

pcslot_status pcs_code_find(uintptr_t address, pcslot_code_info *info)
{
    if (!info || info->size < sizeof *info)
        return PCSLOT_ERR_INVALID;
    return pcs_code_lookup(address, info) ? PCSLOT_OK : PCSLOT_ERR_NOT_FOUND;
}

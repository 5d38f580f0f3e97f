/* Finds libmcount, and reads what the resolver needs from its exports and its settings.
 *
 * libmcount's constructor may run after ours, so nothing here depends on its state. */
#include "uftrace.h"

#include "dwarf/eh_frame.h"

#include <stdlib.h>

#define DEFAULT_MAX_DEPTH 1024

struct uftrace_image pcs_uftrace;

bool pcs_uftrace_is_trampoline(uintptr_t pc)
{
    for (size_t i = 0; i < pcs_uftrace.trampoline_count; i++)
        if (pc == pcs_uftrace.trampolines[i])
            return true;
    return false;
}

bool pcs_uftrace_find_function(const struct pcs_module *module, const void *at,
                               struct pcs_span *function)
{
    struct pcs_fde fde;
    if (pcs_fde_find(module, (uintptr_t)at, &fde) != PCSLOT_OK ||
        !uftrace_span_has(&pcs_uftrace.text, fde.start) ||
        fde.length > (uintptr_t)pcs_uftrace.text.end - fde.start)
        return false;
    *function =
        (struct pcs_span){(const uint8_t *)fde.start, (const uint8_t *)fde.start + fde.length};
    return true;
}

bool pcs_uftrace_is_list_head(uintptr_t address)
{
    const struct uftrace_snapshot *head = (const struct uftrace_snapshot *)address;
    return address % PCS_WORD == 0 && address >= (uintptr_t)pcs_uftrace.data.start &&
           address + 2 * PCS_WORD <= (uintptr_t)pcs_uftrace.data.end && pcs_is_word(head->next) &&
           pcs_os_readable(&head->next->previous) && head->next->previous == head;
}

bool pcs_uftrace_note_snapshots(size_t size, struct uftrace_snapshot *head)
{
    struct uftrace_image *image = &pcs_uftrace;
    size_t entry_size = size / UFTRACE_SNAPSHOT_ENTRIES;
    if (!head)
        return true;
    bool agrees =
        !image->snapshots || (head == image->snapshots && entry_size == image->entry_size);
    image->snapshots = agrees ? head : NULL;
    image->entry_size = entry_size;
    return agrees;
}

static void find_data(const struct pcs_module *module)
{
    /* The last writable segment, which has .data and .bss. */
    pcs_os_module_segment(module, module->end - 1, PCS_SEGMENT_DATA, &pcs_uftrace.data);
}

static bool read_if_libmcount(const struct pcs_module *module, void *tls, void *data)
{
    (void)data;
    struct uftrace_image *image = &pcs_uftrace;
    /* libmcount-nop.so, which hooks nothing, lacks the second. */
    void *entry = pcs_os_module_symbol(module, "__dentry__");
    if (!entry || !pcs_os_module_symbol(module, "__cxa_begin_catch") ||
        !pcs_os_module_symbol(module, "__cyg_profile_func_enter") ||
        !pcs_os_module_segment(module, (uintptr_t)entry, PCS_SEGMENT_TEXT, &image->text))
        return false;
    image->restore_slots = (void (*)(void))pcs_os_module_symbol(module, "mcount_restore");
    image->hook_slots = (void (*)(void))pcs_os_module_symbol(module, "mcount_reset");
    image->thread_local = tls != NULL;
    image->record_offset = (uintptr_t)tls - pcs_os_thread_self();
    find_data(module);
    pcs_uftrace_read_code(module);
    return true;
}

bool pcs_uftrace_read_image(void)
{
    if (!pcs_os_each_module(read_if_libmcount, NULL))
        return false;
    /* libmcount takes these two from the same place. */
    const char *max_depth = getenv("UFTRACE_MAX_STACK");
    pcs_uftrace.max_depth = max_depth ? strtoul(max_depth, NULL, 0) : DEFAULT_MAX_DEPTH;
    pcs_uftrace.estimates = getenv("UFTRACE_ESTIMATE_RETURN") != NULL;
    return true;
}

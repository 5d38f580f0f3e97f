/* Reads what the resolver needs from libmcount's exports and x86-64 machine code.
 *
 * libmcount's constructor may run after ours, so nothing here depends on its state. */
#include "uftrace.h"

#include "dwarf/eh_frame.h"

#include <stdlib.h>

#define DEFAULT_MAX_DEPTH 1024
#define MIN_ENTRY_SIZE 48

struct uftrace_image pcs_uftrace;

bool pcs_uftrace_is_trampoline(uintptr_t pc)
{
    for (size_t i = 0; i < pcs_uftrace.trampoline_count; i++)
        if (pc == pcs_uftrace.trampolines[i])
            return true;
    return false;
}

static const uint8_t *find_bytes(const uint8_t *from, const char *bytes, size_t size)
{
    return memmem(from, (size_t)(pcs_uftrace.text.end - from), bytes, size);
}

/* A return trampoline starts by making room on the stack, and soon stores xmm0 there. */
static void find_trampolines(const struct pcs_module *module)
{
    static const char store_xmm0[] = "\xf3\x0f\x7f\x44\x24\x10"; /* movdqu %xmm0, 16(%rsp) */
    static const char make_room[] = "\x48\x83\xec";              /* sub $n, %rsp */
    static const char landing[] = "\xf3\x0f\x1e\xfa";            /* endbr64 */
    struct uftrace_image *image = &pcs_uftrace;
    for (const uint8_t *at = image->text.start;
         image->trampoline_count < UFTRACE_MAX_TRAMPOLINES && (at = find_bytes(at, store_xmm0, 6));
         at++) {
        struct pcs_fde fde;
        if (pcs_fde_find(module, (uintptr_t)at, &fde) != PCSLOT_OK)
            continue;
        const uint8_t *start = (const uint8_t *)fde.start;
        const uint8_t *first = memcmp(start, landing, 4) == 0 ? start + 4 : start;
        if (at - start < 96 && memcmp(first, make_room, 3) == 0)
            image->trampolines[image->trampoline_count++] = fde.start;
    }
}

/* The assembly routines, unlike the compiled ones, align the stack to 16 bytes. */
static void find_stubs(const struct pcs_module *module)
{
    static const char align_stack[] = "\x48\x83\xe4\xf0"; /* and $-16, %rsp */
    struct uftrace_image *image = &pcs_uftrace;
    for (const uint8_t *at = image->text.start;
         image->stub_count < UFTRACE_MAX_STUBS && (at = find_bytes(at, align_stack, 4)); at++) {
        struct pcs_fde fde;
        if (pcs_fde_find(module, (uintptr_t)at, &fde) != PCSLOT_OK)
            continue;
        const uint8_t *start = (const uint8_t *)fde.start;
        image->stubs[image->stub_count++] = (struct pcs_span){start, start + fde.length};
    }
}

static bool is_list_head(uintptr_t address)
{
    const struct uftrace_snapshot *head = (const struct uftrace_snapshot *)address;
    return address % PCS_WORD == 0 && address >= (uintptr_t)pcs_uftrace.data.start &&
           address + 2 * PCS_WORD <= (uintptr_t)pcs_uftrace.data.end && pcs_is_word(head->next) &&
           pcs_os_readable(&head->next->previous) && head->next->previous == head;
}

/* The first list head that has a link which the code at `from` addresses relative to the pc. */
static struct uftrace_snapshot *find_list_head(const uint8_t *from)
{
    for (const uint8_t *at = from; at < from + 256 && at + 5 <= pcs_uftrace.text.end; at++) {
        int32_t distance;
        memcpy(&distance, at + 1, sizeof distance);
        uintptr_t target = (uintptr_t)(at + 5) + (uintptr_t)(intptr_t)distance;
        if ((*at & 0xc7) != 0x05)
            continue;
        if (is_list_head(target))
            return (struct uftrace_snapshot *)target;
        if (is_list_head(target - PCS_WORD))
            return (struct uftrace_snapshot *)(target - PCS_WORD);
    }
    return NULL;
}

/* The code that makes a snapshot passes its size to malloc and links it into the list. That size
 * gives the entry's. Every such place must agree. */
static void find_snapshots(void)
{
    struct uftrace_image *image = &pcs_uftrace;
    const size_t header = offsetof(struct uftrace_snapshot, entries);
    for (const uint8_t *at = image->text.start;
         (at = find_bytes(at, "\xbf", 1)) && at + 5 <= image->text.end; at++) { /* mov $n, %edi */
        uint32_t size;
        memcpy(&size, at + 1, sizeof size);
        size_t entry_size = size / UFTRACE_SNAPSHOT_ENTRIES;
        if (size % (UFTRACE_SNAPSHOT_ENTRIES * PCS_WORD) != header || entry_size < MIN_ENTRY_SIZE ||
            entry_size > UFTRACE_MAX_ENTRY_SIZE)
            continue;
        struct uftrace_snapshot *head = find_list_head(at + 5);
        if (!head)
            continue;
        if (image->snapshots && (head != image->snapshots || entry_size != image->entry_size)) {
            image->snapshots = NULL;
            return;
        }
        image->snapshots = head;
        image->entry_size = entry_size;
    }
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
    void *entry = pcs_os_module_symbol(module, "mcount");
    if (!entry || !pcs_os_module_symbol(module, "__cxa_begin_catch") ||
        !pcs_os_module_symbol(module, "__cyg_profile_func_enter") ||
        !pcs_os_module_segment(module, (uintptr_t)entry, PCS_SEGMENT_TEXT, &image->text))
        return false;
    image->restore_slots = (void (*)(void))pcs_os_module_symbol(module, "mcount_restore");
    image->hook_slots = (void (*)(void))pcs_os_module_symbol(module, "mcount_reset");
    image->thread_local = tls != NULL;
    image->record_offset = (uintptr_t)tls - pcs_os_thread_self();
    find_data(module);
    find_trampolines(module);
    find_stubs(module);
    find_snapshots();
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

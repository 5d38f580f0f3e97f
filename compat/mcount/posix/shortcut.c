/* Finds the shortcut that the copy of libpcslot in charge offers beside its trampoline. */
#include "../private.h"

/* Where the x86-64 stub of a patched entry goes after a paired hook. */
__attribute__((used)) uintptr_t pcs_mcount_lead_in;

static void ignore(pcslot_return *ret, void *data)
{
    (void)ret, (void)data;
}

/* Only a hook tells where the trampoline is. */
static uintptr_t find_trampoline(void)
{
    static uintptr_t word = 1;
    if (pcslot_hook_return(&word, ignore, NULL) != PCSLOT_OK)
        return 0;
    uintptr_t trampoline = word;
    pcslot_unhook_slot(&word, ignore);
    return trampoline;
}

pcs_shortcut_fn *pcs_mcount_find_shortcut(void)
{
    uintptr_t trampoline = find_trampoline();
    if (!pcslot_is_trampoline(trampoline) ||
        *(const uintptr_t *)(trampoline - PCS_SHORTCUT_AT_STAMP) != PCS_SHORTCUT_STAMP)
        return NULL;
    const uintptr_t *distance = (const uintptr_t *)(trampoline - PCS_SHORTCUT_AT_HOOK);
    pcs_mcount_lead_in = trampoline - PCS_SHORTCUT_AT_LEAD_IN;
    return (pcs_shortcut_fn *)((uintptr_t)distance + *distance);
}

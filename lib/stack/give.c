/* Returns a record to its leaf. The trampoline calls this before it has saved any vector register,
 * so the file is compiled to use general registers only. */
#include "stack/leaf.h"

void pcs_record_give(const uintptr_t *slot, struct pcs_record *record)
{
    _Atomic uint64_t *list = &pcs_leaf_of(slot)->first.free;
    uint64_t head = PCS_RELAXED(list);
    do
        __atomic_store_n(&record->link, (uintptr_t)pcs_free_first(head), __ATOMIC_RELAXED);
    while (!atomic_compare_exchange_weak(list, &head, pcs_free_head(head, (uintptr_t)record)));
}

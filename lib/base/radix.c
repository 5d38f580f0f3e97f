/* Grows a sparse array. */
#include "base/radix.h"

#include "os/os.h"

pcs_radix_cell *pcs_radix_make(struct pcs_radix *radix, uint64_t key)
{
    pcs_radix_cell *cell = pcs_radix_cell_at(radix, key);
    if (cell)
        return cell;
    size_t size = PCS_RADIX_FANOUT * sizeof *cell;
    pcs_radix_cell *node = pcs_os_map(size);
    pcs_radix_cell *none = NULL;
    if (node && !atomic_compare_exchange_strong(&radix->nodes[key >> PCS_RADIX_BITS], &none, node))
        pcs_os_unmap((void *)node, size);
    return pcs_radix_cell_at(radix, key);
}

/* Linked into minivm with --wrap, as the tests' control: code moves, and no frame is rewritten. */
#include <pcslot.h>

pcslot_status __wrap_pcslot_reloc_add_stack(pcslot_reloc *reloc, pcslot_iter *iter,
                                            pcslot_reloc_fn visit, void *data);

pcslot_status __wrap_pcslot_reloc_add_stack(pcslot_reloc *reloc, pcslot_iter *iter,
                                            pcslot_reloc_fn visit, void *data)
{
    (void)reloc, (void)iter, (void)visit, (void)data;
    return PCSLOT_OK;
}

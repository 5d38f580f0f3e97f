/* Translates a code object's layout into a function table for the system's unwinder. */
#ifndef PCS_WINDOWS_TABLE_H
#define PCS_WINDOWS_TABLE_H

#include "code/code.h"
#include "os/windows/nt.h"

/* The entries come first, and the unwind information after them. */
struct pcs_function_table {
    size_t count;
    size_t size; /* of both, in bytes */
};

/* Gives PCSLOT_ERR_UNSUPPORTED for frames that unwind codes cannot describe. */
pcslot_status pcs_function_table_measure(const pcslot_code_info *code,
                                         struct pcs_function_table *table);
/* Its base is the code's start, so `out` must lie above that, and end within 4 GiB of it. */
void pcs_function_table_write(const pcslot_code_info *code, const struct pcs_function_table *table,
                              RUNTIME_FUNCTION *out);

#endif

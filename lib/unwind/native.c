/* From a native pc to its rule, by way of the cache or of the module's unwind tables. */
#include "unwind/native.h"

/* The compact form of a row, or the shape 0. */
static struct pcs_rule compact(const struct pcs_row *row)
{
    const struct pcs_column *columns = row->registers;
    const int32_t word = PCS_WORD;
    struct pcs_rule none = {0, 0};
    if (columns[PCS_REG_PC].how == PCS_UNDEFINED)
        return (struct pcs_rule){PCS_SHAPE_OUTERMOST, 0};
    if (row->cfa.how != PCS_IS_OFFSET || row->cfa.operand < 0 || row->cfa.operand % word ||
        (row->cfa.base != PCS_REG_SP && row->cfa.base != PCS_REG_FP) ||
        columns[PCS_REG_SP].how != PCS_SAME || columns[PCS_REG_PC].how != PCS_AT_OFFSET ||
        columns[PCS_REG_PC].operand != PCS_SLOT_OFFSET * word)
        return none;
    pcs_shape shape = row->cfa.base == PCS_REG_SP ? PCS_SHAPE_SP : PCS_SHAPE_FP;
    for (int i = 0; i < PCS_SAVED_COUNT; i++) {
        struct pcs_column column = columns[pcs_saved_number[i]];
        if (column.how == PCS_SAME)
            continue;
        if (column.how != PCS_AT_OFFSET || !pcs_shape_save(&shape, i, column.operand))
            return none;
    }
    return (struct pcs_rule){shape, (uintptr_t)row->cfa.operand};
}

static pcslot_status decode(const struct pcs_module *module, uintptr_t pc, uintptr_t sp,
                            bool interrupted, struct pcs_rule *rule, struct pcs_full_rule *full)
{
    full->special = PCS_SHAPE_NONE;
    full->fde.signal_frame = false;
    pcslot_status status = pcs_describe_frame(module, pc, sp, interrupted, full);
    *rule = (struct pcs_rule){full->special, 0};
    if (status == PCSLOT_OK && !full->special && !full->fde.signal_frame)
        *rule = compact(&full->row);
    return status;
}

pcslot_status pcs_native_rule(struct pcs_view *view, uintptr_t pc, uintptr_t sp, bool interrupted,
                              struct pcs_rule *rule, struct pcs_full_rule *full)
{
    struct pcs_module module;
    if (!pcs_os_module_find(pc - !interrupted, &module))
        return pcs_os_is_return_probe(pc) ? PCSLOT_ERR_UNREACHABLE : PCSLOT_ERR_UNKNOWN_CODE;
    bool cached = pc < module.end && (module.permanent || pcs_view_open_window(view, &module));
    if (cached && !module.permanent) {
        *rule = pcs_cache_get(view, pc, interrupted);
        if (rule->shape)
            return PCSLOT_OK;
    }
    pcslot_status status = decode(&module, pc, sp, interrupted, rule, full);
    if (status == PCSLOT_OK && cached && rule->shape)
        pcs_cache_put(view, pc, interrupted, *rule);
    return status;
}

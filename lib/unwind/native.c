/* From a native pc to its rule, by way of the module's .eh_frame. */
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
    /* A return address may lie just past its function, after a call that never returns. */
    uintptr_t address = pc - !interrupted;
    struct pcs_span text;
    *rule = (struct pcs_rule){0, 0};
    if (!pcs_os_module_segment(module, address, PCS_SEGMENT_TEXT, &text))
        return PCSLOT_ERR_UNKNOWN_CODE;
    if (pcs_is_signal_return((const uint8_t *)pc, text.end))
        rule->shape = PCS_SHAPE_SIGNAL;
    else if (!interrupted && pcs_os_is_stack_base(pc, sp))
        rule->shape = PCS_SHAPE_OUTERMOST;
    if (rule->shape)
        return PCSLOT_OK;

    pcslot_status status = pcs_fde_find(module, address, &full->fde);
    /* Static programs, and those that lld links, have no entries for their PLT. */
    if (status == PCSLOT_ERR_NO_UNWIND_INFO && interrupted) {
        *rule = (struct pcs_rule){PCS_SHAPE_SP,
                                  pcs_plt_frame_size((const uint8_t *)pc, text.start, text.end)};
        return rule->size ? PCSLOT_OK : status;
    }
    bool signal_frame = status == PCSLOT_OK && full->fde.signal_frame;
    /* A tracer's trampoline usually follows a function that has unwind information, and stepping by
     * that function's rule would make frames up. */
    if (!interrupted && !signal_frame && !pcs_follows_call((const uint8_t *)pc, text.start))
        return PCSLOT_ERR_UNKNOWN_TRAMPOLINE;
    if (status == PCSLOT_OK)
        status = pcs_cfi_row(&full->fde, address, &full->row);
    if (status == PCSLOT_OK && !signal_frame)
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

/* From a native pc to its rule, by way of the cache or of the module's unwind tables. */
#include "unwind/native.h"

static bool to_offset(struct pcs_column column, int32_t *offset)
{
    *offset = column.how == PCS_AT_OFFSET ? column.operand : 0;
    return *offset || column.how == PCS_SAME;
}

/* False if the rule has no compact form. */
static bool compact(const struct pcs_full_rule *full, bool interrupted, struct pcs_shape *shape)
{
    const struct pcs_row *row = &full->row;
    *shape = (struct pcs_shape){.kind = (uint8_t)full->special};
    if (full->special || full->fde.signal_frame)
        return full->special;
    if (row->registers[PCS_REG_RETURN].how == PCS_UNDEFINED) {
        shape->kind = PCS_SHAPE_OUTERMOST;
        return true;
    }
    int32_t slot;
    int32_t saved[PCS_SAVED_COUNT];
    if (row->cfa.how != PCS_IS_OFFSET || row->cfa.operand < 0 ||
        row->cfa.operand % (int32_t)PCS_WORD ||
        (row->cfa.base != PCS_REG_SP && row->cfa.base != PCS_REG_FP) ||
        row->registers[PCS_REG_SP].how != PCS_SAME ||
        !to_offset(row->registers[PCS_REG_RETURN], &slot))
        return false;
    for (int i = 0; i < PCS_SAVED_COUNT; i++)
        if (!to_offset(row->registers[pcs_saved_number[i]], &saved[i]))
            return false;
    shape->kind = row->cfa.base == PCS_REG_SP ? PCS_SHAPE_SP : PCS_SHAPE_FP;
    shape->size = (uint32_t)row->cfa.operand;
    shape->signing = row->signing;
    return pcs_shape_place(shape, slot, saved, interrupted);
}

/* A signal frame has no row to fall back on when the shared shapes have run out. */
static const struct pcs_shape signal_shape = {.kind = PCS_SHAPE_SIGNAL};
static const struct pcs_shape outermost_shape = {.kind = PCS_SHAPE_OUTERMOST};

/* An emulator may keep the signal trampoline on a page that belongs to no module. */
static bool is_loose_signal_return(uintptr_t pc)
{
    static _Atomic uintptr_t known;
    if (!PCS_LOOSE_SIGNAL_RETURN || !pc)
        return false;
    if (pc == PCS_RELAXED(&known))
        return true;
    if (!pcs_os_readable((void *)(pc & -PCS_WORD)) ||
        !pcs_is_signal_return((const uint8_t *)pc, (const uint8_t *)(pc | (PCS_PAGE - 1)) + 1))
        return false;
    PCS_SET_RELAXED(&known, pc);
    return true;
}

pcslot_status pcs_native_rule(struct pcs_view *view, uintptr_t pc, uintptr_t sp, bool interrupted,
                              const struct pcs_shape **shape, struct pcs_full_rule *full)
{
    struct pcs_module module;
    if (!pcs_os_module_find(pc - !interrupted, &module)) {
        *shape = &signal_shape;
        if (is_loose_signal_return(pc))
            return PCSLOT_OK;
        return pcs_os_is_return_probe(pc) ? PCSLOT_ERR_UNREACHABLE : PCSLOT_ERR_UNKNOWN_CODE;
    }
    bool cached = pc < module.end && (module.permanent || pcs_view_open_window(view, &module));
    *shape = cached && !module.permanent ? pcs_cache_get(view, pc, interrupted) : NULL;
    if (*shape)
        return PCSLOT_OK;
    full->special = PCS_SHAPE_NONE;
    full->varies = full->fde.signal_frame = false;
    full->row.signing = 0;
    pcslot_status status = pcs_describe_frame(&module, pc, sp, interrupted, full);
    struct pcs_shape made;
    if (status != PCSLOT_OK || !compact(full, interrupted, &made))
        return status;
    *shape = pcs_shape_share(&made, PCS_SHAPES);
    if (*shape && cached && !full->varies)
        pcs_cache_put(view, pc, interrupted, *shape);
    if (!*shape && full->special)
        *shape = full->special == PCS_SHAPE_SIGNAL ? &signal_shape : &outermost_shape;
    return PCSLOT_OK;
}

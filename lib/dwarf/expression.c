/* Evaluates the DWARF expressions that unwind rules may use. Its stack and its running time are
 * bounded, whatever the input. */
#include "dwarf/cfi.h"

#define MAX_DEPTH 32
#define MAX_STEPS 1024

enum {
    DW_OP_addr = 0x03,
    DW_OP_deref = 0x06,
    DW_OP_const1u = 0x08, /* then const1s, const2u and so on */
    DW_OP_const8s = 0x0f,
    DW_OP_constu = 0x10,
    DW_OP_consts = 0x11,
    DW_OP_dup = 0x12,
    DW_OP_drop = 0x13,
    DW_OP_over = 0x14,
    DW_OP_pick = 0x15,
    DW_OP_swap = 0x16,
    DW_OP_rot = 0x17,
    DW_OP_abs = 0x19,
    DW_OP_and = 0x1a,
    DW_OP_div = 0x1b,
    DW_OP_minus = 0x1c,
    DW_OP_mod = 0x1d,
    DW_OP_mul = 0x1e,
    DW_OP_neg = 0x1f,
    DW_OP_not = 0x20,
    DW_OP_or = 0x21,
    DW_OP_plus = 0x22,
    DW_OP_plus_uconst = 0x23,
    DW_OP_shl = 0x24,
    DW_OP_shr = 0x25,
    DW_OP_shra = 0x26,
    DW_OP_xor = 0x27,
    DW_OP_bra = 0x28,
    DW_OP_eq = 0x29,
    DW_OP_ge = 0x2a,
    DW_OP_gt = 0x2b,
    DW_OP_le = 0x2c,
    DW_OP_lt = 0x2d,
    DW_OP_ne = 0x2e,
    DW_OP_skip = 0x2f,
    DW_OP_lit0 = 0x30,
    DW_OP_breg0 = 0x70,
    DW_OP_bregx = 0x92,
    DW_OP_deref_size = 0x94,
    DW_OP_nop = 0x96,
};

struct evaluation {
    const struct pcs_machine *machine;
    const uint8_t *start;
    struct pcs_reader code;
    pcslot_status status;
    size_t depth;
    uintptr_t stack[MAX_DEPTH];
};

static uintptr_t fail(struct evaluation *e)
{
    pcs_read_fail(&e->code);
    return 0;
}

static void push(struct evaluation *e, uintptr_t value)
{
    if (e->depth == MAX_DEPTH)
        fail(e);
    else
        e->stack[e->depth++] = value;
}

static uintptr_t pop(struct evaluation *e)
{
    return e->depth ? e->stack[--e->depth] : fail(e);
}

static uintptr_t peek(struct evaluation *e, size_t below)
{
    return below < e->depth ? e->stack[e->depth - 1 - below] : fail(e);
}

/* Moves the top of the stack down by `places`. */
static void sink(struct evaluation *e, size_t places)
{
    uintptr_t top = peek(e, 0);
    peek(e, places);
    if (e->code.failed)
        return;
    uintptr_t *bottom = &e->stack[e->depth - 1 - places];
    memmove(bottom + 1, bottom, places * sizeof *bottom);
    *bottom = top;
}

static void jump(struct evaluation *e, bool taken)
{
    int64_t distance = pcs_read_signed(&e->code, 2);
    if (!taken || e->code.failed)
        return;
    if (distance < e->start - e->code.at || distance > e->code.end - e->code.at)
        fail(e);
    else
        e->code.at += distance;
}

static void push_register(struct evaluation *e, uint64_t number)
{
    uintptr_t value = 0;
    e->status = number < PCS_REG_COUNT
                    ? e->machine->get_register(e->machine->frame, (unsigned)number, &value)
                    : PCSLOT_ERR_UNKNOWN_REGISTER;
    push(e, value + (uintptr_t)pcs_read_sleb(&e->code));
}

/* Loads whole aligned words, which cannot fault where the bytes themselves would not. */
static void dereference(struct evaluation *e, size_t size)
{
    uintptr_t address = pop(e);
    uintptr_t words[2] = {0};
    size_t skip = address % PCS_WORD;
    if (!size || size > PCS_WORD)
        fail(e);
    if (e->code.failed)
        return;
    for (size_t i = 0; i * PCS_WORD < skip + size && e->status == PCSLOT_OK; i++)
        e->status = e->machine->load(e->machine->frame, address - skip + i * PCS_WORD, &words[i]);
    uintptr_t value = 0;
    memcpy(&value, (const char *)words + skip, size);
    push(e, value);
}

static uintptr_t binary(struct evaluation *e, uint8_t op)
{
    uintptr_t b = pop(e);
    uintptr_t a = pop(e);
    intptr_t signed_a = (intptr_t)a;
    intptr_t signed_b = (intptr_t)b;
    switch (op) {
    case DW_OP_and:
        return a & b;
    case DW_OP_or:
        return a | b;
    case DW_OP_xor:
        return a ^ b;
    case DW_OP_plus:
        return a + b;
    case DW_OP_minus:
        return a - b;
    case DW_OP_mul:
        return a * b;
    case DW_OP_div:
        return !b ? fail(e) : signed_b == -1 ? -a : (uintptr_t)(signed_a / signed_b);
    case DW_OP_mod:
        return b ? a % b : fail(e);
    case DW_OP_shl:
        return b < 64 ? a << b : 0;
    case DW_OP_shr:
        return b < 64 ? a >> b : 0;
    case DW_OP_shra:
        return (uintptr_t)(signed_a >> (b < 64 ? b : 63));
    case DW_OP_eq:
        return a == b;
    case DW_OP_ne:
        return a != b;
    case DW_OP_ge:
        return signed_a >= signed_b;
    case DW_OP_gt:
        return signed_a > signed_b;
    case DW_OP_le:
        return signed_a <= signed_b;
    case DW_OP_lt:
        return signed_a < signed_b;
    default:
        return fail(e);
    }
}

/* The operations that leave one new value on the stack. */
static uintptr_t compute(struct evaluation *e, uint8_t op)
{
    if (op >= DW_OP_lit0 && op < DW_OP_lit0 + 32)
        return (uintptr_t)op - DW_OP_lit0;
    if (op >= DW_OP_const1u && op <= DW_OP_const8s) {
        size_t size = (size_t)1 << (op - DW_OP_const1u) / 2;
        return op & 1 ? (uintptr_t)pcs_read_signed(&e->code, size)
                      : pcs_read_unsigned(&e->code, size);
    }
    switch (op) {
    case DW_OP_addr:
        return pcs_read_unsigned(&e->code, PCS_WORD);
    case DW_OP_constu:
        return pcs_read_uleb(&e->code);
    case DW_OP_consts:
        return (uintptr_t)pcs_read_sleb(&e->code);
    case DW_OP_dup:
        return peek(e, 0);
    case DW_OP_over:
        return peek(e, 1);
    case DW_OP_pick:
        return peek(e, pcs_read_byte(&e->code));
    case DW_OP_abs:
        return (intptr_t)peek(e, 0) < 0 ? -pop(e) : pop(e);
    case DW_OP_neg:
        return -pop(e);
    case DW_OP_not:
        return ~pop(e);
    case DW_OP_plus_uconst:
        return pop(e) + pcs_read_uleb(&e->code);
    default:
        return binary(e, op);
    }
}

static void run_one(struct evaluation *e)
{
    uint8_t op = pcs_read_byte(&e->code);
    if (op >= DW_OP_breg0 && op < DW_OP_breg0 + 32)
        push_register(e, (uint64_t)op - DW_OP_breg0);
    else if (op == DW_OP_bregx)
        push_register(e, pcs_read_uleb(&e->code));
    else if (op == DW_OP_deref || op == DW_OP_deref_size)
        dereference(e, op == DW_OP_deref ? PCS_WORD : pcs_read_byte(&e->code));
    else if (op == DW_OP_skip || op == DW_OP_bra)
        jump(e, op == DW_OP_skip || pop(e));
    else if (op == DW_OP_swap || op == DW_OP_rot)
        sink(e, op == DW_OP_swap ? 1 : 2);
    else if (op == DW_OP_drop)
        pop(e);
    else if (op != DW_OP_nop)
        push(e, compute(e, op));
}

pcslot_status pcs_cfi_evaluate(const struct pcs_fde *fde, struct pcs_column column,
                               const struct pcs_machine *machine, const uintptr_t *cfa,
                               uintptr_t *result)
{
    /* pcs_cfi_row has checked that the expression lies within the CIE or the FDE. */
    const uint8_t *at = fde->instructions.at + column.operand;
    bool in_cie = at >= fde->initial.at && at < fde->initial.end;
    struct pcs_reader code = in_cie ? fde->initial : fde->instructions;
    code.at = at;
    code = pcs_read_block(&code, pcs_read_uleb(&code));

    struct evaluation e = {.machine = machine, .start = code.at, .code = code};
    if (cfa)
        push(&e, *cfa);
    for (unsigned steps = 0; e.status == PCSLOT_OK && pcs_read_more(&e.code); steps++) {
        if (steps == MAX_STEPS)
            return PCSLOT_ERR_BAD_UNWIND_INFO;
        run_one(&e);
    }
    *result = pop(&e);
    return e.status == PCSLOT_OK && e.code.failed ? PCSLOT_ERR_BAD_UNWIND_INFO : e.status;
}

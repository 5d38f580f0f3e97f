/* Reads the code that function tables do not describe: epilogues, and the stack probe.
 *
 * The ABI lets an epilogue reset sp once, pop registers, and then return or jump away. */
#include "win64.h"

#define MAX_INSTRUCTIONS 32
#define REX_W 0x48
#define IS_WIDE(byte) (((byte)&0xf8) == REX_W)

struct reader {
    const uint8_t *at;
    const uint8_t *high;
};

/* -1 past the end, which no pattern has. */
static int peek(const struct reader *r, size_t distance)
{
    return r->at < r->high && distance < (size_t)(r->high - r->at) ? r->at[distance] : -1;
}

/* Passes an instruction of `size` bytes and a signed operand of one or four after them. */
static bool take_operand(struct reader *r, size_t size, bool is_short, int32_t *operand)
{
    size_t total = size + (is_short ? 1 : sizeof *operand);
    if (peek(r, total - 1) < 0)
        return false;
    *operand = (r->at[size] ^ 0x80) - 0x80;
    if (!is_short)
        memcpy(operand, r->at + size, sizeof *operand);
    r->at += total;
    return true;
}

/* add $n, %rsp, or lea n(%register), %rsp */
static bool take_reset(struct reader *r, struct pcs_epilogue *e)
{
    int prefix = peek(r, 0);
    int opcode = peek(r, 1);
    int modrm = peek(r, 2);
    if (prefix == REX_W && (opcode == 0x83 || opcode == 0x81) && modrm == 0xc4)
        return take_operand(r, 3, opcode == 0x83, &e->slot);
    bool has_index = (modrm & 7) == 4;
    if ((prefix & ~1) != REX_W || opcode != 0x8d || (has_index && peek(r, 3) != 0x24) ||
        ((modrm & ~7) != 0x60 && (modrm & ~7) != 0xa0))
        return false;
    e->base = pcs_number_of[(prefix & 1) << 3 | (modrm & 7)];
    return take_operand(r, 3 + (size_t)has_index, modrm < 0x80, &e->slot);
}

static bool take_pop(struct reader *r, struct pcs_epilogue *e)
{
    size_t prefix = (peek(r, 0) & 0xf0) == 0x40;
    if ((peek(r, prefix) & 0xf8) != 0x58)
        return false;
    unsigned number = pcs_number_of[(prefix && r->at[0] & 1 ? 8 : 0) + (r->at[prefix] & 7)];
    e->pops |= 1u << number;
    e->popped[number] = e->slot;
    e->slot += (int32_t)PCS_WORD;
    r->at += prefix + 1;
    return true;
}

/* An indirect jump stays in its function unless it has a wide prefix or goes through an import. */
static bool leaves(const struct reader *r)
{
    size_t i = peek(r, 0) == 0xf3 || peek(r, 0) == 0xf2; /* rep and bnd */
    int first = peek(r, i);
    int second = peek(r, i + 1);
    int third = peek(r, i + 2);
    return first == 0xc3 || (first == 0xc2 && !second && !third) ||
           (first == 0xff && second == 0x25) ||
           (IS_WIDE(first) && second == 0xff && (third & 0x38) == 0x20);
}

bool pcs_read_epilogue(const uint8_t *pc, const uint8_t *begin, const uint8_t *end,
                       const uint8_t *low, const uint8_t *high, struct pcs_epilogue *epilogue)
{
    struct reader r = {pc, high};
    *epilogue = (struct pcs_epilogue){.base = PCS_REG_SP};
    bool begun = take_reset(&r, epilogue);
    if (epilogue->slot > INT32_MAX - (MAX_INSTRUCTIONS + 1) * (int32_t)PCS_WORD)
        return false;
    for (int i = 0; i < MAX_INSTRUCTIONS; i++) {
        if (take_pop(&r, epilogue)) {
            begun = true;
            continue;
        }
        int opcode = peek(&r, 0);
        int32_t distance;
        if ((opcode != 0xeb && opcode != 0xe9) || !take_operand(&r, 1, opcode == 0xeb, &distance))
            return leaves(&r);
        r.at = (const uint8_t *)((uintptr_t)r.at + (uintptr_t)(intptr_t)distance);
        if (r.at > begin && r.at < end)
            continue;
        /* By itself, it may be a tail call or lead to a cold part of the same function. */
        if (!begun && r.at >= low && r.at < high)
            epilogue->continues = r.at;
        return true;
    }
    return false;
}

/* mingw's ___chkstk_ms has no entry, and yet pushes rcx and rax. It ends in pop, pop, ret. */
size_t pcs_leaf_frame_size(const uint8_t *pc, const uint8_t *low, const uint8_t *high)
{
    static const char head[] = "\x51\x50\x48\x3d\x00\x10\x00\x00\x48\x8d\x4c\x24\x18";
    const size_t length = 50;
    for (size_t offset = 1; offset < length && offset <= (size_t)(pc - low); offset++) {
        const uint8_t *start = pc - offset;
        if ((size_t)(high - start) >= length && memcmp(start, head, sizeof head - 1) == 0)
            return offset == 1 ? PCS_WORD : 2 * PCS_WORD;
    }
    return 0;
}

bool pcs_ends_system_call(const uint8_t *pc, const uint8_t *low, const uint8_t *high)
{
    return pc - low >= 2 && pc < high && memcmp(pc - 2, "\x0f\x05\xc3", 3) == 0;
}

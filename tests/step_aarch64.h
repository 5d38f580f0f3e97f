/* Stepping with no help from the processor, which gives a program none. See step.h.
 *
 * An instruction that depends on its own address is carried out here. Any other runs from a copy
 * that ends in a trap, so the code itself stays as it is for those who read it. */
#include <sys/mman.h>

#define COPIES 65536u
#define BRK 0xd4200000u

static uint32_t (*copies)[2];
static _Thread_local uintptr_t after_copy;
static _Thread_local uint64_t loaded_exclusively;

static inline void prepare_stepping(void)
{
    if (!copies)
        copies = mmap(NULL, COPIES * sizeof *copies, PROT_READ | PROT_WRITE | PROT_EXEC,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(copies != MAP_FAILED);
}

UNSEEN uintptr_t copy_of(uint32_t instruction)
{
    uint32_t index = instruction * 2654435761u >> 16;
    while (copies[index][1] && copies[index][0] != instruction)
        index = (index + 1) % COPIES;
    uint32_t *copy = copies[index];
    if (!copy[1]) {
        copy[0] = instruction;
        copy[1] = BRK;
        __asm__ volatile("dc cvau, %0; dsb ish; ic ivau, %0; dsb ish" : : "r"(copy) : "memory");
    }
    return (uintptr_t)copy;
}

UNSEEN intptr_t signed_field(uint32_t instruction, unsigned lowest, unsigned bits)
{
    return (int32_t)(instruction << (32 - lowest - bits)) >> (32 - bits);
}

UNSEEN bool condition_holds(unsigned condition, uintptr_t flags)
{
    bool n = flags >> 31 & 1, z = flags >> 30 & 1, c = flags >> 29 & 1, v = flags >> 28 & 1;
    const bool even[] = {z, c, n, v, c && !z, n == v, n == v && !z};
    return condition >= 14 || even[condition / 2] != (condition & 1);
}

UNSEEN uintptr_t authenticated(uintptr_t address, uintptr_t modifier, bool key_b)
{
    register uintptr_t x17 __asm__("x17") = address;
    register uintptr_t x16 __asm__("x16") = modifier;
    __asm__("cbnz %w2, 1f; autia1716; b 2f; 1: autib1716; 2:" : "+r"(x17) : "r"(x16), "r"(+key_b));
    return x17;
}

/* A trap between the two would make the store fail for ever. So it compares and swaps instead. */
UNSEEN void load_or_store_exclusively(uint32_t instruction, uintptr_t *x, uintptr_t *value)
{
    bool wide = instruction >> 30 & 1;
    void *place = (void *)x[instruction >> 5 & 31];
    uint32_t narrow = (uint32_t)loaded_exclusively;
    if (instruction >> 22 & 1)
        *value = loaded_exclusively = wide ? *(uint64_t *)place : *(uint32_t *)place;
    else if (wide)
        x[instruction >> 16 & 31] = !__atomic_compare_exchange_n(
            (uint64_t *)place, &loaded_exclusively, *value, 0, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
    else
        x[instruction >> 16 & 31] = !__atomic_compare_exchange_n(
            (uint32_t *)place, &narrow, (uint32_t)*value, 0, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
}

/* False if the instruction is one to run from a copy. */
UNSEEN bool carry_out(uint32_t i, uintptr_t *x)
{
    uintptr_t pc = x[CONTEXT_PC], next = pc + 4, zero = 0;
    uintptr_t *t = i % 32 == 31 ? &zero : &x[i % 32];
    uintptr_t nearby = pc + 4 * (uintptr_t)signed_field(i, 5, 19);
    bool if_nonzero = i >> 24 & 1;
    if ((i & 0x7c000000) == 0x14000000) { /* b, bl */
        x[CONTEXT_LR] = i >> 31 ? next : x[CONTEXT_LR];
        next = pc + 4 * (uintptr_t)signed_field(i, 0, 26);
    } else if ((i & 0xff000000) == 0x54000000) { /* b.cond */
        next = condition_holds(i % 16, x[CONTEXT_FLAGS]) ? nearby : next;
    } else if ((i & 0x7e000000) == 0x34000000) { /* cbz, cbnz */
        next = ((i >> 31 ? *t : (uint32_t)*t) != 0) == if_nonzero ? nearby : next;
    } else if ((i & 0x7e000000) == 0x36000000) { /* tbz, tbnz */
        bool bit = *t >> ((i >> 26 & 32) | (i >> 19 & 31)) & 1;
        next = bit == if_nonzero ? pc + 4 * (uintptr_t)signed_field(i, 5, 14) : next;
    } else if ((i & 0xff9ffc1f) == 0xd61f0000) { /* br, blr, ret */
        next = x[i >> 5 & 31];
        x[CONTEXT_LR] = i >> 21 & 1 ? pc + 4 : x[CONTEXT_LR];
    } else if ((i & 0xfffffbff) == 0xd65f0bff) { /* retaa, retab */
        next = authenticated(x[CONTEXT_LR], x[CONTEXT_SP], i >> 10 & 1);
    } else if ((i & 0x1f000000) == 0x10000000) { /* adr, adrp */
        uintptr_t distance = nearby - pc + (i >> 29 & 3);
        *t = i >> 31 ? (pc & -4096ul) + 4096 * distance : pc + distance;
    } else if ((i & 0xbf000000) == 0x18000000) { /* ldr of a literal */
        *t = i >> 30 ? *(uint64_t *)nearby : *(uint32_t *)nearby;
    } else if ((i & 0xbfa00000) == 0x88000000) { /* ldxr, stxr */
        load_or_store_exclusively(i, x, t);
    } else {
        /* Other branches to a register, literals and exclusive loads would go wrong in a copy. */
        CHECK((i & 0xfe000000) != 0xd6000000 && (i & 0x3b000000) != 0x18000000 &&
              (i & 0x3fe00000) != 0x08400000);
        return false;
    }
    x[CONTEXT_PC] = next;
    return true;
}

__attribute__((no_instrument_function)) static inline void on_trap(int signal, siginfo_t *info,
                                                                   void *data)
{
    (void)signal, (void)info;
    uintptr_t *x = context_words(data), *pc = &x[CONTEXT_PC];
    *pc = *pc - (uintptr_t)copies < COPIES * sizeof *copies ? after_copy : *pc + 4;
    while (take_step(data)) {
        uint32_t instruction = *(const uint32_t *)*pc;
        if (!carry_out(instruction, x)) {
            after_copy = *pc + 4;
            *pc = copy_of(instruction);
            return;
        }
    }
}

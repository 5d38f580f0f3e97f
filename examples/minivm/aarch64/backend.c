/* The back end for aarch64 Linux.
 *
 *     x29 + 8     return address, signed with key B and the caller's sp
 *     x29         the caller's x29
 *     x29 - 8     the task
 *     x29 - 16    the caller's x19, if the function uses it
 *     x29 - 24    the caller's x20, likewise
 *     sp + 8n     cell n
 *
 * Compilers sign with key A, so a stack has both kinds. The instructions that sign, authenticate
 * and mark a branch target do nothing on a processor without those features. */
#include "../codegen.h"

#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>

enum reg {
    X0 = 0,
    X1 = 1,
    X2 = 2,
    X9 = 9,
    X19 = 19,
    FP = 29,
    SP = 31
};

/* Instructions, with their operands' bits zero. */
#define ADD 0x8b000000u
#define SUB 0xcb000000u
#define MUL 0x9b007c00u
#define CMP 0xeb00001fu
#define CSET 0x9a9f07e0u
#define ADD_IMMEDIATE 0x91000000u
#define SUB_IMMEDIATE 0xd1000000u
#define MOVZ 0xd2800000u
#define MOVK 0xf2800000u
#define LDR 0xf9400000u
#define STR 0xf9000000u
#define LDR_32 0xb9400000u
#define LDUR 0xf8400000u
#define STUR 0xf8000000u
#define LDAR 0xc8dffc00u
#define B 0x14000000u
#define B_IF 0x54000000u
#define CBNZ 0xb5000000u
#define BLR 0xd63f0000u
#define BRK 0xd4200000u

enum condition {
    EQUAL = 0x0,
    NOT_EQUAL = 0x1,
    BELOW = 0x3,
    GREATER_EQUAL = 0xa,
    LESS = 0xb,
    GREATER = 0xc,
    LESS_EQUAL = 0xd
};

#define TASK_OFFSET (-8)
#define CALLER_SP_OFFSET 16
#define FIXED_WORDS (1 + REGISTER_COUNT)
#define OVER_NEXT (2u << 5) /* a conditional branch's distance, to skip one instruction */
#define JUMP_BITS 26

/* The registers that hold variables are x19 and those after it. libpcslot has the same numbers. */
unsigned codegen_register_number(int index)
{
    return X19 + (unsigned)index;
}

/* From x29, of the caller's value. */
static int32_t register_offset(int index)
{
    return TASK_OFFSET - 8 * (index + 1);
}

static void emit(struct code *code, uint32_t instruction)
{
    put(code, &instruction, sizeof instruction);
}

static void load_constant(struct code *code, enum reg reg, uint64_t number)
{
    emit(code, MOVZ | (uint32_t)(number & 0xffff) << 5 | reg);
    for (uint32_t part = 1; number >>= 16; part++)
        emit(code, MOVK | part << 21 | (uint32_t)(number & 0xffff) << 5 | reg);
}

/* The 12 bits of `number` are enough for every cell, and for the largest frame. */
static void with_immediate(struct code *code, uint32_t opcode, enum reg reg, enum reg base,
                           size_t number)
{
    emit(code, opcode | (uint32_t)number << 10 | base << 5 | reg);
}

/* LDR and STR count in words. */
static void with_cell(struct code *code, uint32_t opcode, enum reg reg, int cell)
{
    with_immediate(code, opcode, reg, SP, (size_t)cell);
}

static void with_frame(struct code *code, uint32_t opcode, enum reg reg, int32_t offset)
{
    emit(code, opcode | ((uint32_t)offset & 0x1ff) << 12 | FP << 5 | reg);
}

static void load_task_member(struct code *code, enum reg reg, size_t offset)
{
    with_frame(code, LDUR, reg, TASK_OFFSET);
    with_immediate(code, LDR, reg, reg, offset / 8);
}

/* It acquires, as other threads change globals while this one runs. */
static void emit_load(struct code *code, enum reg reg, const void *address)
{
    load_constant(code, reg, (uintptr_t)address);
    emit(code, LDAR | reg << 5 | reg);
}

void patch_jump(struct code *code, size_t end, size_t target)
{
    uint32_t jump;
    int64_t distance = ((int64_t)target - (int64_t)end) / 4 + 1;
    if (distance < -(1 << (JUMP_BITS - 1)) || distance >= 1 << (JUMP_BITS - 1))
        fail(EXIT_PROGRAM, "'%s' is too long", code->function->name);
    jump = B | ((uint32_t)distance & ((1u << JUMP_BITS) - 1));
    memcpy(code->start + end - sizeof jump, &jump, sizeof jump);
}

void emit_prologue(struct code *code)
{
    const struct function *function = code->function;
    emit(code, 0xd503237f); /* pacibsp, which is also the landing pad for a call by blr */
    emit(code, 0xa9bf7bfd); /* stp x29, x30, [sp, #-16]! */
    with_immediate(code, ADD_IMMEDIATE, FP, SP, 0);
    with_immediate(code, SUB_IMMEDIATE, SP, SP,
                   (size_t)(function->cell_count + FIXED_WORDS + 1) / 2 * 16);
    with_frame(code, STUR, X0, TASK_OFFSET);
    for (int i = 0; i < function->register_count; i++)
        with_frame(code, STUR, codegen_register_number(i), register_offset(i));
    for (int i = 0; function->parameter_types[i]; i++) {
        with_immediate(code, LDR, X0, X1, (size_t)i);
        with_cell(code, STR, X0, i);
    }
}

static void emit_epilogue(struct code *code)
{
    for (int i = 0; i < code->function->register_count; i++)
        with_frame(code, LDUR, codegen_register_number(i), register_offset(i));
    with_immediate(code, ADD_IMMEDIATE, SP, FP, 0);
    emit(code, 0xa8c17bfd); /* ldp x29, x30, [sp], #16 */
    emit(code, 0xd50323ff); /* autibsp */
    emit(code, 0xd65f03c0); /* ret */
}

/* Calls the address in x9. */
static void emit_call(struct code *code, const struct instruction *call)
{
    with_frame(code, LDUR, X0, TASK_OFFSET);
    with_immediate(code, ADD_IMMEDIATE, X1, SP, 8 * (size_t)call->cell);
    emit(code, BLR | X9 << 5);
    note_call(code, call);
}

static void emit_helper_call(struct code *code, const struct instruction *call)
{
    load_constant(code, X2, (uintptr_t)call);
    load_constant(code, X9, (uintptr_t)call_helper);
    emit_call(code, call);
}

/* Calls the helper if the conditional `branch` is taken. */
static void emit_helper_call_if(struct code *code, uint32_t branch, const struct instruction *call)
{
    emit(code, branch | OVER_NEXT);
    emit(code, B);
    size_t jump = code->length;
    emit_helper_call(code, call);
    patch_jump(code, jump, code->length);
}

static void emit_stack_check(struct code *code, const struct instruction *instruction)
{
    with_immediate(code, ADD_IMMEDIATE, X0, SP, 0);
    load_task_member(code, X1, offsetof(struct task, stack_limit));
    emit(code, CMP | X1 << 16 | X0 << 5);
    emit_helper_call_if(code, B_IF | BELOW, instruction);
}

static void emit_poll(struct code *code, const struct instruction *instruction)
{
    load_task_member(code, X0, offsetof(struct task, safepoint_word));
    with_immediate(code, LDR_32, X0, X0, 0);
    emit_helper_call_if(code, CBNZ | X0, instruction);
}

static void emit_binary(struct code *code, uint32_t opcode, int cell)
{
    with_cell(code, LDR, X0, cell);
    with_cell(code, LDR, X1, cell + 1);
    emit(code, opcode | X1 << 16 | X0 << 5 | X0);
}

static void emit_comparison(struct code *code, enum condition condition, int cell)
{
    emit_binary(code, CMP, cell);
    emit(code, CSET | (condition ^ 1u) << 12 | X0); /* it is encoded with the opposite condition */
}

/* Leaves the value for the instruction's cell in x0. Gives false if there is none. */
static bool emit_operation(struct code *code, const struct program *program,
                           const struct instruction *instruction)
{
    static const uint32_t opcodes[] = {[OP_ADD] = ADD, [OP_SUBTRACT] = SUB, [OP_MULTIPLY] = MUL};
    static const enum condition conditions[] = {
        [OP_EQUAL] = EQUAL,     [OP_NOT_EQUAL] = NOT_EQUAL,
        [OP_LESS] = LESS,       [OP_LESS_EQUAL] = LESS_EQUAL,
        [OP_GREATER] = GREATER, [OP_GREATER_EQUAL] = GREATER_EQUAL};
    int cell = instruction->cell;
    value operand = instruction->operand;
    switch (instruction->op) {
    case OP_CONSTANT:
    case OP_FUNCTION:
        load_constant(code, X0, (uint64_t)operand);
        return true;
    case OP_COPY:
        with_cell(code, LDR, X0, (int)operand);
        return true;
    case OP_GLOBAL:
        if (code->tier == TIER_OPTIMISED)
            load_constant(code, X0, (uint64_t)program->globals[operand].current);
        else
            emit_load(code, X0, (const void *)&program->globals[operand].current);
        return true;
    case OP_ADD:
    case OP_SUBTRACT:
    case OP_MULTIPLY:
        emit_binary(code, opcodes[instruction->op], cell);
        return true;
    case OP_EQUAL:
    case OP_NOT_EQUAL:
    case OP_LESS:
    case OP_LESS_EQUAL:
    case OP_GREATER:
    case OP_GREATER_EQUAL:
        emit_comparison(code, conditions[instruction->op], cell);
        return true;
    case OP_CALL:
        emit_load(code, X9, &program->functions[operand].entry);
        emit_call(code, instruction);
        return true;
    case OP_HELPER:
        emit_helper_call(code, instruction);
        return true;
    case OP_FROM_REGISTER:
        with_cell(code, STR, codegen_register_number((int)operand), cell);
        break;
    case OP_TO_REGISTER:
        with_cell(code, LDR, codegen_register_number((int)operand), cell);
        break;
    case OP_CHECK_STACK:
        emit_stack_check(code, instruction);
        break;
    case OP_POLL:
        emit_poll(code, instruction);
        break;
    case OP_JUMP:
        emit(code, B);
        break;
    case OP_JUMP_IF_ZERO: /* cbz would reach only 1 MiB */
        with_cell(code, LDR, X0, cell);
        emit(code, CBNZ | OVER_NEXT | X0);
        emit(code, B);
        break;
    case OP_RETURN:
        with_cell(code, LDR, X0, cell);
        emit_epilogue(code);
        break;
    }
    return false;
}

void emit_instruction(struct code *code, const struct program *program,
                      const struct instruction *instruction)
{
    if (emit_operation(code, program, instruction))
        with_cell(code, STR, X0, instruction->cell);
}

/* With the key, libpcslot strips the return addresses that it reads, and signs those that it
 * writes. The layout declares no spill area, so that begins at sp, with cell 0. */
pcslot_layout *codegen_layout(const struct function *function)
{
    pcslot_saved_register saved[REGISTER_COUNT];
    for (int i = 0; i < REGISTER_COUNT; i++)
        saved[i] = (pcslot_saved_register){codegen_register_number(i),
                                           register_offset(i) - CALLER_SP_OFFSET};
    pcslot_layout_desc desc = {
        .size = sizeof desc,
        .kind = PCSLOT_LAYOUT_FRAME_POINTER,
        .flags = PCSLOT_SIGNED_B,
        .saved = saved,
        .saved_count = (size_t)function->register_count,
    };
    pcslot_layout *layout;
    check(pcslot_layout_create(&desc, &layout), "describe a frame");
    return layout;
}

void codegen_poison(uint8_t *start, size_t size)
{
    const uint32_t trap = BRK;
    for (size_t offset = 0; offset < size; offset += sizeof trap)
        memcpy(start + offset, &trap, sizeof trap);
}

/* In such pages, an indirect branch must arrive at a landing pad. A return need not, but uftrace
 * returns by a branch. So they are used only if the C is protected too, which uftrace cannot trace.
 */
unsigned codegen_page_protection(void)
{
#ifdef __ARM_FEATURE_BTI_DEFAULT
    if (getauxval(AT_HWCAP2) & HWCAP2_BTI)
        return PROT_BTI;
#endif
    return 0;
}

/* The thread that moved the code has flushed it from every core's instruction cache, but that does
 * not reach the instructions which another core has fetched already. Each must drop its own. */
void codegen_refetch(void)
{
    __asm__ volatile("isb" ::: "memory");
}

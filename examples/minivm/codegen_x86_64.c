/* The x86-64 code generator, for the System V calling convention.
 *
 *     rbp + 8    return address
 *     rbp        the caller's rbp
 *     rbp - 8    the task
 *     rbp - 16   the caller's rbx, if the function uses it
 *     rbp - 24   the caller's r12, likewise
 *     rsp + 8n   cell n
 *
 * Jumps stay inside a function and everything else is reached by absolute address, so moving code
 * is a plain copy. */
#include "vm.h"

#include <stdlib.h>
#include <string.h>

enum reg {
    RAX = 0,
    RDX = 2,
    RBX = 3,
    RSP = 4,
    RBP = 5,
    RSI = 6,
    RDI = 7,
    R12 = 12
};

/* Those that take a register and a memory operand. */
enum opcode {
    ADD = 0x03,
    SUB = 0x2b,
    CMP = 0x3b,
    STORE = 0x89,
    LOAD = 0x8b,
    LEA = 0x8d,
    IMUL = 0x0faf
};

enum condition {
    EQUAL = 0x4,
    NOT_EQUAL = 0x5,
    LESS = 0xc,
    GREATER_EQUAL = 0xd,
    LESS_EQUAL = 0xe,
    GREATER = 0xf
};

#define TASK_OFFSET (-8)
#define CALLER_SP_OFFSET 16
#define FIXED_WORDS (1 + REGISTER_COUNT)
#define INT3 0xcc

/* The registers that hold variables. */
static const struct {
    enum reg reg;
    unsigned number; /* libpcslot's */
    int32_t offset;  /* from rbp, of the caller's value */
} registers[REGISTER_COUNT] = {{RBX, PCSLOT_X86_64_RBX, -16}, {R12, PCSLOT_X86_64_R12, -24}};

static void put(struct code *code, const uint8_t *bytes, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        code->start = grow(code->start, code->length, 1);
        code->start[code->length++] = bytes[i];
    }
}

#define PUT(code, ...) put(code, (uint8_t[]){__VA_ARGS__}, sizeof((uint8_t[]){__VA_ARGS__}))

static void put32(struct code *code, int32_t number)
{
    put(code, (const uint8_t *)&number, sizeof number);
}

static void load_constant(struct code *code, enum reg reg, uint64_t number)
{
    PUT(code, 0x48, 0xb8 + reg);
    put(code, (const uint8_t *)&number, sizeof number);
}

static void with_memory(struct code *code, enum opcode opcode, enum reg reg, enum reg base,
                        int32_t offset)
{
    PUT(code, 0x48 | (reg >> 3) << 2);
    if (opcode >> 8)
        PUT(code, opcode >> 8);
    PUT(code, opcode & 0xff, 0x80 | (reg & 7) << 3 | base);
    if (base == RSP)
        PUT(code, 0x24);
    put32(code, offset);
}

static void with_cell(struct code *code, enum opcode opcode, enum reg reg, int cell)
{
    with_memory(code, opcode, reg, RSP, 8 * cell);
}

/* Points the jump that ends at `end` to `target`. */
static void patch_jump(struct code *code, size_t end, size_t target)
{
    int32_t distance = (int32_t)target - (int32_t)end;
    memcpy(code->start + end - sizeof distance, &distance, sizeof distance);
}

static void emit_prologue(struct code *code)
{
    PUT(code, 0x55);             /* push rbp */
    PUT(code, 0x48, 0x89, 0xe5); /* mov rbp, rsp */
    PUT(code, 0x48, 0x81, 0xec); /* sub rsp, the frame's size rounded up to 16 bytes */
    put32(code, (code->function->cell_count + FIXED_WORDS + 1) / 2 * 16);
    with_memory(code, STORE, RDI, RBP, TASK_OFFSET);
    for (int i = 0; i < code->function->register_count; i++)
        with_memory(code, STORE, registers[i].reg, RBP, registers[i].offset);
    for (int i = 0; code->function->parameter_types[i]; i++) {
        with_memory(code, LOAD, RAX, RSI, 8 * i);
        with_cell(code, STORE, RAX, i);
    }
}

static void emit_epilogue(struct code *code)
{
    for (int i = 0; i < code->function->register_count; i++)
        with_memory(code, LOAD, registers[i].reg, RBP, registers[i].offset);
    PUT(code, 0xc9, 0xc3); /* leave; ret */
}

/* Calls the address in rax. */
static void emit_call(struct code *code, const struct instruction *call)
{
    with_memory(code, LOAD, RDI, RBP, TASK_OFFSET);
    with_cell(code, LEA, RSI, call->cell);
    PUT(code, 0xff, 0xd0); /* call rax */
    code->return_offsets[call - code->function->instructions] = (uint32_t)code->length;
}

static void emit_helper_call(struct code *code, const struct instruction *call)
{
    load_constant(code, RDX, (uintptr_t)call);
    load_constant(code, RAX, (uintptr_t)call_helper);
    emit_call(code, call);
}

static void emit_stack_check(struct code *code, const struct instruction *instruction)
{
    with_memory(code, LOAD, RAX, RBP, TASK_OFFSET);
    with_memory(code, CMP, RSP, RAX, offsetof(struct task, stack_limit));
    PUT(code, 0x0f, 0x83, 0, 0, 0, 0); /* jae */
    size_t jump = code->length;
    emit_helper_call(code, instruction);
    patch_jump(code, jump, code->length);
}

static void emit_poll(struct code *code, const struct instruction *instruction)
{
    with_memory(code, LOAD, RAX, RBP, TASK_OFFSET);
    with_memory(code, LOAD, RAX, RAX, offsetof(struct task, safepoint_word));
    PUT(code, 0x83, 0x38, 0);          /* cmp dword [rax], 0 */
    PUT(code, 0x0f, 0x84, 0, 0, 0, 0); /* je */
    size_t jump = code->length;
    emit_helper_call(code, instruction);
    patch_jump(code, jump, code->length);
}

static void emit_binary(struct code *code, enum opcode opcode, int cell)
{
    with_cell(code, LOAD, RAX, cell);
    with_cell(code, opcode, RAX, cell + 1);
}

static void emit_comparison(struct code *code, enum condition condition, int cell)
{
    emit_binary(code, CMP, cell);
    PUT(code, 0x0f, 0x90 | condition, 0xc0); /* setcc al */
    PUT(code, 0x0f, 0xb6, 0xc0);             /* movzx eax, al */
}

static void emit_load(struct code *code, const void *address)
{
    load_constant(code, RAX, (uintptr_t)address);
    with_memory(code, LOAD, RAX, RAX, 0);
}

static void emit_instruction(struct code *code, const struct program *program,
                             const struct instruction *instruction)
{
    int cell = instruction->cell;
    value operand = instruction->operand;
    switch (instruction->op) {
    case OP_CONSTANT:
    case OP_FUNCTION:
        load_constant(code, RAX, (uint64_t)operand);
        break;
    case OP_COPY:
        with_cell(code, LOAD, RAX, (int)operand);
        break;
    case OP_FROM_REGISTER:
        with_cell(code, STORE, registers[operand].reg, cell);
        return;
    case OP_TO_REGISTER:
        with_cell(code, LOAD, registers[operand].reg, cell);
        return;
    case OP_GLOBAL:
        if (code->tier == TIER_OPTIMISED)
            load_constant(code, RAX, (uint64_t)program->globals[operand].current);
        else
            emit_load(code, (const void *)&program->globals[operand].current);
        break;
    case OP_ADD:
        emit_binary(code, ADD, cell);
        break;
    case OP_SUBTRACT:
        emit_binary(code, SUB, cell);
        break;
    case OP_MULTIPLY:
        emit_binary(code, IMUL, cell);
        break;
    case OP_EQUAL:
        emit_comparison(code, EQUAL, cell);
        break;
    case OP_NOT_EQUAL:
        emit_comparison(code, NOT_EQUAL, cell);
        break;
    case OP_LESS:
        emit_comparison(code, LESS, cell);
        break;
    case OP_LESS_EQUAL:
        emit_comparison(code, LESS_EQUAL, cell);
        break;
    case OP_GREATER:
        emit_comparison(code, GREATER, cell);
        break;
    case OP_GREATER_EQUAL:
        emit_comparison(code, GREATER_EQUAL, cell);
        break;
    case OP_CALL:
        emit_load(code, &program->functions[operand].entry);
        emit_call(code, instruction);
        break;
    case OP_HELPER:
        emit_helper_call(code, instruction);
        break;
    case OP_CHECK_STACK:
        emit_stack_check(code, instruction);
        return;
    case OP_POLL:
        emit_poll(code, instruction);
        return;
    case OP_JUMP:
        PUT(code, 0xe9, 0, 0, 0, 0); /* jmp */
        return;
    case OP_JUMP_IF_ZERO:
        with_cell(code, LOAD, RAX, cell);
        PUT(code, 0x48, 0x85, 0xc0);       /* test rax, rax */
        PUT(code, 0x0f, 0x84, 0, 0, 0, 0); /* jz */
        return;
    case OP_RETURN:
        with_cell(code, LOAD, RAX, cell);
        emit_epilogue(code);
        return;
    }
    with_cell(code, STORE, RAX, cell);
}

static void note_line(struct code *code, int line)
{
    if (code->line_count && code->lines[code->line_count - 1].line == (uint32_t)line)
        return;
    code->lines = grow(code->lines, code->line_count, sizeof *code->lines);
    code->lines[code->line_count++] = (pcslot_line){(uint32_t)code->length, (uint32_t)line, 0};
}

struct code *codegen_compile(const struct program *program, struct function *function,
                             enum tier tier)
{
    size_t count = function->instruction_count;
    size_t *offsets = allocate(count + 1, sizeof *offsets);
    struct code *code = allocate(1, sizeof *code);
    code->function = function;
    code->tier = tier;
    code->return_offsets = allocate(count, sizeof *code->return_offsets);

    note_line(code, function->instructions[0].line);
    emit_prologue(code);
    offsets[0] = code->length;
    for (size_t i = 0; i < count; i++) {
        note_line(code, function->instructions[i].line);
        emit_instruction(code, program, &function->instructions[i]);
        offsets[i + 1] = code->length;
    }
    for (size_t i = 0; i < count; i++) {
        const struct instruction *jump = &function->instructions[i];
        if (jump->op == OP_JUMP || jump->op == OP_JUMP_IF_ZERO)
            patch_jump(code, offsets[i + 1], offsets[jump->operand]);
    }
    free(offsets);
    return code;
}

/* The layout is how a walk finds a caller's registers in this function's frames. It declares no
 * spill area, so that begins at sp, with cell 0. */
pcslot_layout *codegen_layout(const struct function *function)
{
    if (!function->register_count)
        return NULL; /* a plain frame-pointer chain needs none */
    pcslot_saved_register saved[REGISTER_COUNT];
    for (int i = 0; i < REGISTER_COUNT; i++)
        saved[i] =
            (pcslot_saved_register){registers[i].number, registers[i].offset - CALLER_SP_OFFSET};
    pcslot_layout_desc desc = {
        .size = sizeof desc,
        .kind = PCSLOT_LAYOUT_FRAME_POINTER,
        .saved = saved,
        .saved_count = (size_t)function->register_count,
    };
    pcslot_layout *layout;
    check(pcslot_layout_create(&desc, &layout), "describe a frame");
    return layout;
}

unsigned codegen_register_number(int index)
{
    return registers[index].number;
}

void codegen_poison(uint8_t *start, size_t size)
{
    memset(start, INT3, size);
}

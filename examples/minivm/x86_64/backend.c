/* The back end for x86-64.
 *
 *     rbp + 8         return address
 *     rbp             the caller's rbp
 *     rbp - 8         the task
 *     rbp - 16        the caller's rbx, if the function uses it
 *     rbp - 24        the caller's r12, likewise
 *     rsp + h + 8n    cell n, above the h bytes that the calling convention leaves to callees */
#include "../codegen.h"
#include "convention.h"

#include <string.h>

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

#define PUT(code, ...) put(code, (uint8_t[]){__VA_ARGS__}, sizeof((uint8_t[]){__VA_ARGS__}))

static void put32(struct code *code, int32_t number)
{
    put(code, &number, sizeof number);
}

static void load_constant(struct code *code, enum reg reg, uint64_t number)
{
    PUT(code, 0x48 | reg >> 3, 0xb8 + (reg & 7));
    put(code, &number, sizeof number);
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
    with_memory(code, opcode, reg, RSP, convention.home_size + 8 * cell);
}

void patch_jump(struct code *code, size_t end, size_t target)
{
    int32_t distance = (int32_t)target - (int32_t)end;
    memcpy(code->start + end - sizeof distance, &distance, sizeof distance);
}

/* From cell 0 up to rbp, rounded up to 16 bytes. */
static int32_t cells_depth(const struct function *function)
{
    return (function->cell_count + FIXED_WORDS + 1) / 2 * 16;
}

void emit_prologue(struct code *code)
{
    PUT(code, 0x55);             /* push rbp */
    PUT(code, 0x48, 0x89, 0xe5); /* mov rbp, rsp */
    PUT(code, 0x48, 0x81, 0xec); /* sub rsp: less than a page, so no stack probe is needed */
    put32(code, cells_depth(code->function) + convention.home_size);
    with_memory(code, STORE, convention.arguments[0], RBP, TASK_OFFSET);
    for (int i = 0; i < code->function->register_count; i++)
        with_memory(code, STORE, registers[i].reg, RBP, registers[i].offset);
    for (int i = 0; code->function->parameter_types[i]; i++) {
        with_memory(code, LOAD, RAX, convention.arguments[1], 8 * i);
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
    with_memory(code, LOAD, convention.arguments[0], RBP, TASK_OFFSET);
    with_cell(code, LEA, convention.arguments[1], call->cell);
    PUT(code, 0xff, 0xd0); /* call rax */
    note_call(code, call);
}

static void emit_helper_call(struct code *code, const struct instruction *call)
{
    load_constant(code, convention.arguments[2], (uintptr_t)call);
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

void emit_instruction(struct code *code, const struct program *program,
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

/* The layout is how a walk finds a caller's registers in this function's frames, and the cells,
 * which are its spill area. */
pcslot_layout *codegen_layout(const struct function *function)
{
    if (!function->register_count && !convention.home_size)
        return NULL; /* a plain frame-pointer chain needs none, and spills from sp up */
    pcslot_saved_register saved[REGISTER_COUNT];
    for (int i = 0; i < REGISTER_COUNT; i++)
        saved[i] =
            (pcslot_saved_register){registers[i].number, registers[i].offset - CALLER_SP_OFFSET};
    pcslot_layout_desc desc = {
        .size = sizeof desc,
        .kind = PCSLOT_LAYOUT_FRAME_POINTER,
        .saved = saved,
        .saved_count = (size_t)function->register_count,
        .spill_offset = -CALLER_SP_OFFSET - cells_depth(function),
        .spill_size = (uint32_t)(cells_depth(function) - 8 * FIXED_WORDS),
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

unsigned codegen_page_protection(void)
{
    return 0;
}

/* The processors keep what they have fetched coherent with memory. */
void codegen_refetch(void)
{
}

/* The part of the code generator that is the same for every machine.
 *
 * Jumps stay inside a function and everything else is reached by absolute address, so moving code
 * is a plain copy. */
#include "codegen.h"

#include <stdlib.h>

void put(struct code *code, const void *bytes, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        code->start = grow(code->start, code->length, 1);
        code->start[code->length++] = ((const uint8_t *)bytes)[i];
    }
}

void note_call(struct code *code, const struct instruction *call)
{
    code->return_offsets[call - code->function->instructions] = (uint32_t)code->length;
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

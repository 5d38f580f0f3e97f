/* The parser's bookkeeping: what names mean, what each cell and register holds, and the stack maps
 * that follow from that. */
#include "parser.h"

#include <string.h>

/* ---- Names ---- */

char *copy_text(const char *text, size_t length)
{
    return memcpy(allocate(length + 1, 1), text, length);
}

enum type type_of_name(const char *name)
{
    return name[0] == '$' ? TYPE_OBJECT : TYPE_NUMBER;
}

int find_variable(const struct parser *parser, const char *name)
{
    for (int cell = parser->top - 1; cell >= 0; cell--)
        if (strcmp(parser->names[cell], name) == 0)
            return cell;
    return NOT_FOUND;
}

int find_global(const struct program *program, const char *name)
{
    for (size_t i = 0; i < program->global_count; i++)
        if (strcmp(program->globals[i].name, name) == 0)
            return (int)i;
    return NOT_FOUND;
}

int find_helper(const char *name)
{
    for (int i = 0; i < HELPER_COUNT; i++)
        if (helpers[i].name && strcmp(helpers[i].name, name) == 0)
            return i;
    return NOT_FOUND;
}

/* A function has its index from its first mention, which may come before its definition. */
int mention_function(struct program *program, const char *name)
{
    for (size_t i = 0; i < program->function_count; i++)
        if (strcmp(program->functions[i].name, name) == 0)
            return (int)i;
    program->functions = grow(program->functions, program->function_count, sizeof(struct function));
    program->functions[program->function_count] =
        (struct function){.name = copy_text(name, strlen(name))};
    return (int)program->function_count++;
}

/* ---- Cells and registers ---- */

int push(struct parser *parser, enum type type)
{
    if (parser->top == MAX_CELLS)
        REJECT(parser, "more than %d variables and temporaries", MAX_CELLS);
    if (parser->top == parser->function.cell_count)
        parser->function.cell_count++;
    parser->names[parser->top][0] = '\0';
    parser->types[parser->top] = (char)type;
    return parser->top++;
}

void need_type(const struct parser *parser, enum type type)
{
    if (parser->types[parser->top - 1] != (char)type)
        REJECT(parser, "expected %s",
               type == TYPE_OBJECT ? "an object, found a number" : "a number, found an object");
}

/* The first variables that hold objects get the registers. */
void define_variable(struct parser *parser, const struct token *name)
{
    int cell = parser->top - 1;
    if (find_variable(parser, name->text) != NOT_FOUND)
        fail_at(parser->program->path, name->line, "'%s' is already defined", name->text);
    need_type(parser, type_of_name(name->text));
    memcpy(parser->names[cell], name->text, sizeof name->text);
    if (parser->types[cell] != TYPE_OBJECT || parser->register_top == REGISTER_COUNT)
        return;
    if (parser->register_top == parser->function.register_count)
        parser->function.register_count++;
    emit(parser, OP_TO_REGISTER, cell, parser->register_top);
    parser->register_cells[parser->register_top++] = cell;
    parser->types[cell] = TYPE_UNUSED;
}

static int find_register(const struct parser *parser, int variable)
{
    for (int i = 0; i < parser->register_top; i++)
        if (parser->register_cells[i] == variable)
            return i;
    return NOT_FOUND;
}

void load_variable(struct parser *parser, int variable)
{
    int held_in = find_register(parser, variable);
    int cell = push(parser, type_of_name(parser->names[variable]));
    if (held_in == NOT_FOUND)
        emit(parser, OP_COPY, cell, variable);
    else
        emit(parser, OP_FROM_REGISTER, cell, held_in);
}

void store_variable(struct parser *parser, int variable)
{
    int held_in = find_register(parser, variable);
    need_type(parser, type_of_name(parser->names[variable]));
    if (held_in == NOT_FOUND)
        emit(parser, OP_COPY, variable, parser->top - 1);
    else
        emit(parser, OP_TO_REGISTER, parser->top - 1, held_in);
}

/* ---- Instructions ---- */

struct instruction *emit(struct parser *parser, enum op op, int cell, value operand)
{
    struct function *function = &parser->function;
    function->instructions =
        grow(function->instructions, function->instruction_count, sizeof(struct instruction));
    struct instruction *added = &function->instructions[function->instruction_count++];
    *added = (struct instruction){.op = op, .line = parser->line, .cell = cell, .operand = operand};
    return added;
}

struct instruction *emit_safepoint(struct parser *parser, enum op op, int cell, value operand)
{
    struct instruction *added = emit(parser, op, cell, operand);
    added->cell_types = copy_text(parser->types, (size_t)parser->top);
    added->register_count = parser->register_top;
    return added;
}

/* The arguments are in the map, so a helper that collects finds them up to date. */
struct instruction *emit_call(struct parser *parser, enum op op, int first, value operand,
                              enum type result)
{
    struct instruction *call = emit_safepoint(parser, op, first, operand);
    call->argument_types = call->cell_types + first;
    parser->top = first;
    push(parser, result);
    return call;
}

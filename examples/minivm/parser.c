/* Turns source text into instructions, in one pass. README.md has the grammar.
 *
 * Cells are handed out like a stack: an expression leaves its result in one new cell on top, so a
 * call's arguments end up side by side. */
#include "lexer.h"
#include "support.h"

#include <stdlib.h>
#include <string.h>

#define MAX_CELLS 256
#define MAX_NESTING 200
#define NOT_FOUND (-1)

struct parser {
    struct program *program;
    struct lexer *lexer;
    struct token token; /* the next one */
    int line;           /* of the one before it */
    int nesting;

    struct function function;                    /* the one being parsed */
    int top;                                     /* the first free cell */
    char names[MAX_CELLS][MAX_TOKEN_LENGTH + 1]; /* by cell; empty for a temporary */
};

#define REJECT(parser, ...) fail_at((parser)->program->path, (parser)->line, __VA_ARGS__)

static void parse_expression(struct parser *parser);
static void parse_block(struct parser *parser);

/* ---- Tokens ---- */

static struct token advance(struct parser *parser)
{
    struct token taken = parser->token;
    parser->line = taken.line;
    parser->token = lexer_next(parser->lexer);
    return taken;
}

static bool accept(struct parser *parser, const char *symbol)
{
    bool found = parser->token.kind == TOKEN_SYMBOL && strcmp(parser->token.text, symbol) == 0;
    if (found)
        advance(parser);
    return found;
}

static _Noreturn void reject_token(struct parser *parser, const char *wanted)
{
    parser->line = parser->token.line;
    if (parser->token.kind == TOKEN_END)
        REJECT(parser, "expected %s, found the end of the file", wanted);
    REJECT(parser, "expected %s, found '%s'", wanted, parser->token.text);
}

static void expect(struct parser *parser, char symbol)
{
    if (!accept(parser, (char[]){symbol, '\0'}))
        reject_token(parser, (char[]){'\'', symbol, '\'', '\0'});
}

static struct token expect_name(struct parser *parser)
{
    if (parser->token.kind != TOKEN_NAME)
        reject_token(parser, "a name");
    return advance(parser);
}

static void nest(struct parser *parser)
{
    if (++parser->nesting > MAX_NESTING)
        REJECT(parser, "nested more than %d deep", MAX_NESTING);
}

/* ---- Names ---- */

static char *copy_name(const char *name)
{
    size_t size = strlen(name) + 1;
    return memcpy(allocate(size, 1), name, size);
}

static int find_variable(const struct parser *parser, const char *name)
{
    for (int cell = parser->top - 1; cell >= 0; cell--)
        if (strcmp(parser->names[cell], name) == 0)
            return cell;
    return NOT_FOUND;
}

static int find_global(const struct program *program, const char *name)
{
    for (size_t i = 0; i < program->global_count; i++)
        if (strcmp(program->globals[i].name, name) == 0)
            return (int)i;
    return NOT_FOUND;
}

static int need_global(const struct parser *parser, const char *name)
{
    int global = find_global(parser->program, name);
    if (global == NOT_FOUND)
        REJECT(parser, "unknown variable '%s'", name);
    return global;
}

static int find_helper(const char *name)
{
    for (int i = 0; i < HELPER_COUNT; i++)
        if (helpers[i].name && strcmp(helpers[i].name, name) == 0)
            return i;
    return NOT_FOUND;
}

/* A function has its index from its first mention, which may come before its definition. */
static int mention_function(struct program *program, const char *name)
{
    for (size_t i = 0; i < program->function_count; i++)
        if (strcmp(program->functions[i].name, name) == 0)
            return (int)i;
    program->functions = grow(program->functions, program->function_count, sizeof(struct function));
    program->functions[program->function_count] = (struct function){.name = copy_name(name)};
    return (int)program->function_count++;
}

/* ---- Cells and instructions ---- */

static int push(struct parser *parser)
{
    if (parser->top == MAX_CELLS)
        REJECT(parser, "more than %d variables and temporaries", MAX_CELLS);
    if (parser->top == parser->function.cell_count)
        parser->function.cell_count++;
    parser->names[parser->top][0] = '\0';
    return parser->top++;
}

static void name_top(struct parser *parser, const struct token *name)
{
    if (find_variable(parser, name->text) != NOT_FOUND)
        fail_at(parser->program->path, name->line, "'%s' is already defined", name->text);
    memcpy(parser->names[parser->top - 1], name->text, sizeof name->text);
}

/* The result is valid until the next instruction is added. */
static struct instruction *emit(struct parser *parser, enum op op, int cell, value operand)
{
    struct function *function = &parser->function;
    function->instructions =
        grow(function->instructions, function->instruction_count, sizeof(struct instruction));
    struct instruction *added = &function->instructions[function->instruction_count++];
    *added = (struct instruction){.op = op, .line = parser->line, .cell = cell, .operand = operand};
    return added;
}

static value here(const struct parser *parser)
{
    return (value)parser->function.instruction_count;
}

static value jump_forward(struct parser *parser, enum op op, int cell)
{
    emit(parser, op, cell, 0);
    return here(parser) - 1;
}

static void land(struct parser *parser, value jump)
{
    parser->function.instructions[jump].operand = here(parser);
}

/* ---- Expressions ---- */

static void check_arguments(const struct program *program, int line, const char *name, int wanted,
                            int given)
{
    if (given != wanted)
        fail_at(program->path, line, "'%s' takes %d argument%s, not %d", name, wanted,
                wanted == 1 ? "" : "s", given);
}

static void parse_callback(struct parser *parser)
{
    struct token name = expect_name(parser);
    if (find_helper(name.text) != NOT_FOUND)
        REJECT(parser, "'%s' is built in, and cannot be an argument", name.text);
    int function = mention_function(parser->program, name.text);
    emit(parser, OP_FUNCTION, push(parser), function)->argument_count = 1;
}

static void parse_call(struct parser *parser, const struct token *name)
{
    int helper = find_helper(name->text);
    int first = parser->top;
    if (!accept(parser, ")")) {
        do {
            if (helper != NOT_FOUND && helpers[helper].calls_back && parser->top == first)
                parse_callback(parser);
            else
                parse_expression(parser);
        } while (accept(parser, ","));
        expect(parser, ')');
    }
    int count = parser->top - first;
    parser->top = first;
    parser->line = name->line;
    if (helper == NOT_FOUND) {
        int function = mention_function(parser->program, name->text);
        emit(parser, OP_CALL, push(parser), function)->argument_count = count;
    } else {
        check_arguments(parser->program, name->line, name->text, helpers[helper].parameter_count,
                        count);
        emit(parser, OP_HELPER, push(parser), helper);
    }
}

static void parse_assignment(struct parser *parser, const struct token *name)
{
    int variable = find_variable(parser, name->text);
    if (variable != NOT_FOUND) {
        parse_expression(parser);
        emit(parser, OP_COPY, variable, parser->top - 1);
        return;
    }
    int first = push(parser);
    emit(parser, OP_CONSTANT, first, need_global(parser, name->text));
    parse_expression(parser);
    emit(parser, OP_HELPER, first, HELPER_SET_GLOBAL);
    parser->top--;
}

static void parse_name(struct parser *parser, bool may_assign)
{
    struct token name = advance(parser);
    int variable = find_variable(parser, name.text);
    if (accept(parser, "("))
        parse_call(parser, &name);
    else if (may_assign && accept(parser, "="))
        parse_assignment(parser, &name);
    else if (variable != NOT_FOUND)
        emit(parser, OP_COPY, push(parser), variable);
    else
        emit(parser, OP_GLOBAL, push(parser), need_global(parser, name.text));
}

static void parse_operand(struct parser *parser, bool may_assign)
{
    nest(parser);
    if (parser->token.kind == TOKEN_NUMBER) {
        value number = advance(parser).number;
        emit(parser, OP_CONSTANT, push(parser), number);
    } else if (parser->token.kind == TOKEN_NAME) {
        parse_name(parser, may_assign);
    } else if (accept(parser, "-")) {
        int result = push(parser);
        emit(parser, OP_CONSTANT, result, 0);
        parse_operand(parser, false);
        emit(parser, OP_SUBTRACT, result, 0);
        parser->top--;
    } else if (accept(parser, "(")) {
        parse_expression(parser);
        expect(parser, ')');
    } else {
        reject_token(parser, "an expression");
    }
    parser->nesting--;
}

static const struct binary {
    const char *symbol;
    int precedence;
    enum op op;
    value operand;
} binaries[] = {
    {"==", 1, OP_EQUAL, 0},
    {"!=", 1, OP_NOT_EQUAL, 0},
    {"<", 1, OP_LESS, 0},
    {"<=", 1, OP_LESS_EQUAL, 0},
    {">", 1, OP_GREATER, 0},
    {">=", 1, OP_GREATER_EQUAL, 0},
    {"+", 2, OP_ADD, 0},
    {"-", 2, OP_SUBTRACT, 0},
    {"*", 3, OP_MULTIPLY, 0},
    {"/", 3, OP_HELPER, HELPER_DIVIDE},
    {"%", 3, OP_HELPER, HELPER_REMAINDER},
};

static const struct binary *accept_binary(struct parser *parser, int above)
{
    for (size_t i = 0; i < sizeof binaries / sizeof *binaries; i++)
        if (binaries[i].precedence > above && accept(parser, binaries[i].symbol))
            return &binaries[i];
    return NULL;
}

/* Takes the operators whose precedence is over `above`. */
static void parse_binary(struct parser *parser, int above)
{
    const struct binary *binary;
    parse_operand(parser, above == 0);
    while ((binary = accept_binary(parser, above))) {
        parse_binary(parser, binary->precedence);
        parser->top--;
        emit(parser, binary->op, parser->top - 1, binary->operand);
    }
}

static void parse_expression(struct parser *parser)
{
    parse_binary(parser, 0);
}

/* ---- Statements ---- */

/* Gives the jump that is taken if the condition is false. */
static value parse_condition(struct parser *parser)
{
    parse_expression(parser);
    return jump_forward(parser, OP_JUMP_IF_ZERO, --parser->top);
}

static void parse_if(struct parser *parser)
{
    value skip = parse_condition(parser);
    parse_block(parser);
    if (accept(parser, "else")) {
        value skip_else = jump_forward(parser, OP_JUMP, 0);
        land(parser, skip);
        parse_block(parser);
        skip = skip_else;
    }
    land(parser, skip);
}

static void parse_statement(struct parser *parser)
{
    if (accept(parser, "if")) {
        parse_if(parser);
    } else if (accept(parser, "while")) {
        value start = here(parser);
        value leave = parse_condition(parser);
        parse_block(parser);
        emit(parser, OP_JUMP, 0, start);
        land(parser, leave);
    } else if (accept(parser, "let")) {
        struct token name = expect_name(parser);
        expect(parser, '=');
        parse_expression(parser);
        name_top(parser, &name);
        expect(parser, ';');
    } else {
        bool returns = accept(parser, "return");
        parse_expression(parser);
        parser->top--;
        if (returns)
            emit(parser, OP_RETURN, parser->top, 0);
        expect(parser, ';');
    }
}

static void parse_block(struct parser *parser)
{
    int outer_top = parser->top;
    nest(parser);
    expect(parser, '{');
    while (!accept(parser, "}")) {
        if (parser->token.kind == TOKEN_END)
            reject_token(parser, "'}'");
        parse_statement(parser);
    }
    parser->nesting--;
    parser->top = outer_top;
}

/* ---- Definitions ---- */

static void parse_function(struct parser *parser)
{
    struct program *program = parser->program;
    struct token name = expect_name(parser);
    int index = mention_function(program, name.text);
    if (program->functions[index].instructions || find_helper(name.text) != NOT_FOUND)
        REJECT(parser, "'%s' is already defined", name.text);
    parser->function = program->functions[index];
    parser->top = 0;
    emit(parser, OP_CHECK_STACK, 0, HELPER_STACK_OVERFLOW);

    expect(parser, '(');
    if (!accept(parser, ")")) {
        do {
            struct token parameter = expect_name(parser);
            push(parser);
            name_top(parser, &parameter);
        } while (accept(parser, ","));
        expect(parser, ')');
    }
    parser->function.parameter_count = parser->top;
    parse_block(parser);

    int result = push(parser);
    emit(parser, OP_CONSTANT, result, 0);
    emit(parser, OP_RETURN, result, 0);
    program->functions[index] = parser->function;
}

static void parse_global(struct parser *parser)
{
    struct program *program = parser->program;
    struct token name = expect_name(parser);
    if (find_global(program, name.text) != NOT_FOUND)
        REJECT(parser, "'%s' is already defined", name.text);
    expect(parser, '=');
    value sign = accept(parser, "-") ? -1 : 1;
    if (parser->token.kind != TOKEN_NUMBER)
        reject_token(parser, "a number");
    program->globals = grow(program->globals, program->global_count, sizeof(struct global));
    program->globals[program->global_count++] =
        (struct global){.name = copy_name(name.text), .current = sign * advance(parser).number};
    expect(parser, ';');
}

static void check_calls(const struct program *program, const struct function *caller)
{
    for (size_t i = 0; i < caller->instruction_count; i++) {
        const struct instruction *call = &caller->instructions[i];
        if (call->op != OP_CALL && call->op != OP_FUNCTION)
            continue;
        const struct function *callee = &program->functions[call->operand];
        if (!callee->instructions)
            fail_at(program->path, call->line, "unknown function '%s'", callee->name);
        check_arguments(program, call->line, callee->name, callee->parameter_count,
                        call->argument_count);
    }
}

void program_parse(struct program *program, const char *path)
{
    *program = (struct program){.path = path};
    program->main = (size_t)mention_function(program, "main");
    struct parser parser = {.program = program, .lexer = lexer_open(path)};
    advance(&parser);
    while (parser.token.kind != TOKEN_END) {
        if (accept(&parser, "fn"))
            parse_function(&parser);
        else if (accept(&parser, "global"))
            parse_global(&parser);
        else
            reject_token(&parser, "'fn' or 'global'");
    }
    lexer_close(parser.lexer);

    const struct function *start = &program->functions[program->main];
    if (!start->instructions)
        fail_at(path, parser.token.line, "there is no function 'main'");
    if (start->parameter_count)
        fail_at(path, start->instructions[0].line, "'main' must have no parameters");
    for (size_t i = 0; i < program->function_count; i++)
        check_calls(program, &program->functions[i]);
}

void program_free(struct program *program)
{
    for (size_t i = 0; i < program->function_count; i++) {
        free(program->functions[i].name);
        free(program->functions[i].instructions);
    }
    for (size_t i = 0; i < program->global_count; i++)
        free(program->globals[i].name);
    free(program->functions);
    free(program->globals);
}

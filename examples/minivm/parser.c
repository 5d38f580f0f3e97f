/* Turns source text into instructions, in one pass. README.md has the grammar. */
#include "parser.h"

#include <stdlib.h>
#include <string.h>

#define MAX_NESTING 200

static void parse_block(struct parser *parser);

/* ---- Tokens ---- */

struct token advance(struct parser *parser)
{
    struct token taken = parser->token;
    parser->line = taken.line;
    parser->token = lexer_next(parser->lexer);
    return taken;
}

bool accept_symbol(struct parser *parser, const char *symbol)
{
    bool found = parser->token.kind == TOKEN_SYMBOL && strcmp(parser->token.text, symbol) == 0;
    if (found)
        advance(parser);
    return found;
}

_Noreturn void reject_token(struct parser *parser, const char *wanted)
{
    parser->line = parser->token.line;
    if (parser->token.kind == TOKEN_END)
        REJECT(parser, "expected %s, found the end of the file", wanted);
    REJECT(parser, "expected %s, found '%s'", wanted, parser->token.text);
}

void expect(struct parser *parser, char symbol)
{
    if (!accept_symbol(parser, (char[]){symbol, '\0'}))
        reject_token(parser, (char[]){'\'', symbol, '\'', '\0'});
}

struct token expect_name(struct parser *parser)
{
    if (parser->token.kind != TOKEN_NAME)
        reject_token(parser, "a name");
    return advance(parser);
}

void nest(struct parser *parser)
{
    if (++parser->nesting > MAX_NESTING)
        REJECT(parser, "nested more than %d deep", MAX_NESTING);
}

/* ---- Statements ---- */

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
    if (accept_symbol(parser, "else")) {
        value skip_else = jump_forward(parser, OP_JUMP, 0);
        land(parser, skip);
        parse_block(parser);
        skip = skip_else;
    }
    land(parser, skip);
}

static void parse_statement(struct parser *parser)
{
    if (accept_symbol(parser, "if")) {
        parse_if(parser);
    } else if (accept_symbol(parser, "while")) {
        value start = here(parser);
        value leave = parse_condition(parser);
        parse_block(parser);
        emit_safepoint(parser, OP_POLL, 0, HELPER_POLL);
        emit(parser, OP_JUMP, 0, start);
        land(parser, leave);
    } else if (accept_symbol(parser, "let")) {
        struct token name = expect_name(parser);
        expect(parser, '=');
        parse_expression(parser);
        define_variable(parser, &name);
        expect(parser, ';');
    } else {
        bool returns = accept_symbol(parser, "return");
        parse_expression(parser);
        if (returns) {
            need_type(parser, type_of_name(parser->function.name));
            emit(parser, OP_RETURN, parser->top - 1, 0);
        }
        parser->top--;
        expect(parser, ';');
    }
}

static void parse_block(struct parser *parser)
{
    int outer_top = parser->top;
    int outer_register_top = parser->register_top;
    nest(parser);
    expect(parser, '{');
    while (!accept_symbol(parser, "}")) {
        if (parser->token.kind == TOKEN_END)
            reject_token(parser, "'}'");
        parse_statement(parser);
    }
    parser->nesting--;
    parser->top = outer_top;
    parser->register_top = outer_register_top;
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
    parser->register_top = 0;
    emit_safepoint(parser, OP_CHECK_STACK, 0, HELPER_STACK_OVERFLOW);

    char types[MAX_CELLS];
    expect(parser, '(');
    if (!accept_symbol(parser, ")")) {
        do {
            struct token parameter = expect_name(parser);
            enum type type = type_of_name(parameter.text);
            types[push(parser, type)] = (char)type;
            define_variable(parser, &parameter);
        } while (accept_symbol(parser, ","));
        expect(parser, ')');
    }
    parser->function.parameter_types = copy_text(types, (size_t)parser->top);
    /* With a poll here and in each loop, no thread runs for long without one. */
    emit_safepoint(parser, OP_POLL, 0, HELPER_POLL);
    parse_block(parser);

    int result = push(parser, type_of_name(name.text));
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
    if (type_of_name(name.text) != TYPE_NUMBER)
        REJECT(parser, "a global cannot hold an object");
    expect(parser, '=');
    value sign = accept_symbol(parser, "-") ? -1 : 1;
    if (parser->token.kind != TOKEN_NUMBER)
        reject_token(parser, "a number");
    program->globals = grow(program->globals, program->global_count, sizeof(struct global));
    program->globals[program->global_count++] = (struct global){
        .name = copy_text(name.text, strlen(name.text)), .current = sign * advance(parser).number};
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
        check_arguments(program, call->line, callee->name, callee->parameter_types,
                        call->argument_types);
    }
}

void program_parse(struct program *program, const char *path)
{
    *program = (struct program){.path = path};
    program->main = (size_t)mention_function(program, "main");
    struct parser parser = {.program = program, .lexer = lexer_open(path)};
    advance(&parser);
    while (parser.token.kind != TOKEN_END) {
        if (accept_symbol(&parser, "fn"))
            parse_function(&parser);
        else if (accept_symbol(&parser, "global"))
            parse_global(&parser);
        else
            reject_token(&parser, "'fn' or 'global'");
    }
    lexer_close(parser.lexer);

    const struct function *start = &program->functions[program->main];
    if (!start->instructions)
        fail_at(path, parser.token.line, "there is no function 'main'");
    if (start->parameter_types[0])
        fail_at(path, start->instructions[0].line, "'main' must have no parameters");
    for (size_t i = 0; i < program->function_count; i++)
        check_calls(program, &program->functions[i]);
}

void program_free(struct program *program)
{
    for (size_t i = 0; i < program->function_count; i++) {
        struct function *function = &program->functions[i];
        for (size_t j = 0; j < function->instruction_count; j++)
            free(function->instructions[j].cell_types);
        free(function->instructions);
        free(function->parameter_types);
        free(function->name);
    }
    for (size_t i = 0; i < program->global_count; i++)
        free(program->globals[i].name);
    free(program->functions);
    free(program->globals);
}

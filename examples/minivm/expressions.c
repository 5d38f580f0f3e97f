/* Parses expressions, and checks their types. */
#include "parser.h"

#include <string.h>

static int need_global(const struct parser *parser, const char *name)
{
    int global = find_global(parser->program, name);
    if (global == NOT_FOUND)
        REJECT(parser, "unknown variable '%s'", name);
    return global;
}

void check_arguments(const struct program *program, int line, const char *name, const char *wanted,
                     const char *given)
{
    size_t count = strlen(wanted);
    if (strlen(given) != count)
        fail_at(program->path, line, "'%s' takes %zu argument%s, not %zu", name, count,
                count == 1 ? "" : "s", strlen(given));
    for (size_t i = 0; i < count; i++)
        if (given[i] != wanted[i])
            fail_at(program->path, line, "argument %zu of '%s' must be %s", i + 1, name,
                    wanted[i] == TYPE_OBJECT ? "an object" : "a number");
}

static void parse_callback(struct parser *parser, const char *argument_types)
{
    struct token name = expect_name(parser);
    if (find_helper(name.text) != NOT_FOUND)
        REJECT(parser, "'%s' is built in, and cannot be an argument", name.text);
    if (type_of_name(name.text) != TYPE_NUMBER)
        REJECT(parser, "'%s' gives an object, and cannot be an argument", name.text);
    int function = mention_function(parser->program, name.text);
    emit(parser, OP_FUNCTION, push(parser, TYPE_NUMBER), function)->argument_types = argument_types;
}

static void parse_call(struct parser *parser, const struct token *name)
{
    int helper = find_helper(name->text);
    int first = parser->top;
    if (!accept_symbol(parser, ")")) {
        do {
            if (helper != NOT_FOUND && helpers[helper].callback_types && parser->top == first)
                parse_callback(parser, helpers[helper].callback_types);
            else
                parse_expression(parser);
        } while (accept_symbol(parser, ","));
        expect(parser, ')');
    }
    parser->line = name->line;
    enum type result = type_of_name(name->text);
    if (helper == NOT_FOUND) {
        emit_call(parser, OP_CALL, first, mention_function(parser->program, name->text), result);
    } else {
        const struct instruction *call = emit_call(parser, OP_HELPER, first, helper, result);
        check_arguments(parser->program, name->line, name->text, helpers[helper].parameter_types,
                        call->argument_types);
    }
}

static void parse_assignment(struct parser *parser, const struct token *name)
{
    int variable = find_variable(parser, name->text);
    if (variable != NOT_FOUND) {
        parse_expression(parser);
        store_variable(parser, variable);
        return;
    }
    int first = push(parser, TYPE_NUMBER);
    emit(parser, OP_CONSTANT, first, need_global(parser, name->text));
    parse_expression(parser);
    need_type(parser, TYPE_NUMBER);
    emit_call(parser, OP_HELPER, first, HELPER_SET_GLOBAL, TYPE_NUMBER);
}

static void parse_name(struct parser *parser, bool may_assign)
{
    struct token name = advance(parser);
    int variable = find_variable(parser, name.text);
    if (accept_symbol(parser, "("))
        parse_call(parser, &name);
    else if (may_assign && accept_symbol(parser, "="))
        parse_assignment(parser, &name);
    else if (variable != NOT_FOUND)
        load_variable(parser, variable);
    else
        emit(parser, OP_GLOBAL, push(parser, TYPE_NUMBER), need_global(parser, name.text));
}

static void parse_operand(struct parser *parser, bool may_assign)
{
    nest(parser);
    if (parser->token.kind == TOKEN_NUMBER) {
        value number = advance(parser).number;
        emit(parser, OP_CONSTANT, push(parser, TYPE_NUMBER), number);
    } else if (parser->token.kind == TOKEN_NAME) {
        parse_name(parser, may_assign);
    } else if (accept_symbol(parser, "nil")) {
        emit(parser, OP_CONSTANT, push(parser, TYPE_OBJECT), 0);
    } else if (accept_symbol(parser, "-")) {
        int result = push(parser, TYPE_NUMBER);
        emit(parser, OP_CONSTANT, result, 0);
        parse_operand(parser, false);
        need_type(parser, TYPE_NUMBER);
        emit(parser, OP_SUBTRACT, result, 0);
        parser->top--;
    } else if (accept_symbol(parser, "(")) {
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
        if (binaries[i].precedence > above && accept_symbol(parser, binaries[i].symbol))
            return &binaries[i];
    return NULL;
}

/* Takes the operators whose precedence is over `above`. */
static void parse_binary(struct parser *parser, int above)
{
    const struct binary *binary;
    parse_operand(parser, above == 0);
    while ((binary = accept_binary(parser, above))) {
        need_type(parser, TYPE_NUMBER);
        parse_binary(parser, binary->precedence);
        need_type(parser, TYPE_NUMBER);
        if (binary->op == OP_HELPER)
            emit_call(parser, OP_HELPER, parser->top - 2, binary->operand, TYPE_NUMBER);
        else
            emit(parser, binary->op, --parser->top - 1, 0);
    }
}

void parse_expression(struct parser *parser)
{
    parse_binary(parser, 0);
}

/* What the parts of the parser share.
 *
 * Cells are handed out like a stack: an expression leaves its result in one new cell on top, so a
 * call's arguments end up side by side. Registers are handed out in the same way. */
#ifndef MINIVM_PARSER_H
#define MINIVM_PARSER_H

#include "lexer.h"
#include "support.h"

#define MAX_CELLS 256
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
    char types[MAX_CELLS];                       /* by cell */
    int register_top;                            /* the first free register */
    int register_cells[REGISTER_COUNT];          /* by register: the cell that it stands in for */
};

#define REJECT(parser, ...) fail_at((parser)->program->path, (parser)->line, __VA_ARGS__)

/* ---- parser.c ---- */

struct token advance(struct parser *parser);
bool accept_symbol(struct parser *parser, const char *symbol);
void expect(struct parser *parser, char symbol);
struct token expect_name(struct parser *parser);
_Noreturn void reject_token(struct parser *parser, const char *wanted);
void nest(struct parser *parser);

/* ---- expressions.c ---- */

void parse_expression(struct parser *parser);
void check_arguments(const struct program *program, int line, const char *name, const char *wanted,
                     const char *given);

/* ---- scope.c ---- */

char *copy_text(const char *text, size_t length);
int find_variable(const struct parser *parser, const char *name);
int find_global(const struct program *program, const char *name);
int find_helper(const char *name);
int mention_function(struct program *program, const char *name);

int push(struct parser *parser, enum type type);
/* Rejects the program unless the top cell has this type. */
void need_type(const struct parser *parser, enum type type);
/* Turns the top cell into a variable. */
void define_variable(struct parser *parser, const struct token *name);
void load_variable(struct parser *parser, int variable);
void store_variable(struct parser *parser, int variable);

/* The results are valid until the next instruction is added. */
struct instruction *emit(struct parser *parser, enum op op, int cell, value operand);
/* For an instruction that may call: notes where objects are. */
struct instruction *emit_safepoint(struct parser *parser, enum op op, int cell, value operand);
/* Replaces the cells from `first` up with the result of a call that takes them. */
struct instruction *emit_call(struct parser *parser, enum op op, int first, value operand,
                              enum type result);

#endif

/* A parsed program: what the parser hands to a code generator. Nothing here depends on a machine.
 *
 * A function's state is an array of cells in its frame: parameters, then variables and temporaries.
 * No value stays in a register across a call. */
#ifndef MINIVM_PROGRAM_H
#define MINIVM_PROGRAM_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef int64_t value;

/* Below, `a` is the instruction's cell and `b` is the one after it. */
enum op {
    OP_CONSTANT, /* a = operand */
    OP_FUNCTION, /* a = operand, the index of a function that a helper will call */
    OP_COPY,     /* a = cells[operand] */
    OP_GLOBAL,   /* a = globals[operand] */
    OP_ADD,      /* a = a + b, and so on */
    OP_SUBTRACT,
    OP_MULTIPLY,
    OP_EQUAL,
    OP_NOT_EQUAL,
    OP_LESS,
    OP_LESS_EQUAL,
    OP_GREATER,
    OP_GREATER_EQUAL,
    OP_JUMP,         /* to instructions[operand] */
    OP_JUMP_IF_ZERO, /* the same, if a is 0 */
    OP_CALL,         /* a = functions[operand](a, b, ...) */
    OP_HELPER,       /* a = helpers[operand](a, b, ...) */
    OP_CHECK_STACK,  /* calls helpers[operand] if the stack is nearly full */
    OP_RETURN        /* gives a to the caller */
};

struct instruction {
    enum op op;
    int line;
    int cell;
    int argument_count; /* OP_CALL and OP_FUNCTION: what the function will be given */
    value operand;
};

struct function {
    char *name;
    int parameter_count;
    int cell_count;
    struct instruction *instructions; /* NULL until the function is defined */
    size_t instruction_count;

    /* The runtime's part. Calls go through `entry`, so no code holds the address of other code. */
    uintptr_t entry;
    struct code *baseline;
    struct code *optimised; /* NULL if there is nothing to assume, or an assumption has failed */
};

struct global {
    char *name;
    value current;
    bool changed;
};

struct program {
    const char *path;
    struct function *functions;
    size_t function_count;
    struct global *globals;
    size_t global_count;
    size_t main;
};

/* The operations that are written in C. */
enum helper_id {
    HELPER_PRINT,
    HELPER_COLLECT,
    HELPER_SUM,
    HELPER_DIVIDE,
    HELPER_REMAINDER,
    HELPER_SET_GLOBAL,
    HELPER_STACK_OVERFLOW,
    HELPER_COUNT
};

struct thread;

struct helper {
    value (*run)(struct thread *thread, const value *arguments, int line);
    const char *name; /* NULL unless programs call it by name */
    int parameter_count;
    bool calls_back; /* its first argument names a function of one parameter */
};

extern const struct helper helpers[HELPER_COUNT];

/* Reads and checks a file, or exits with a message. `path` is borrowed. */
void program_parse(struct program *program, const char *path);
void program_free(struct program *program);

#endif

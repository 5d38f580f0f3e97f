/* A parsed program: what the parser hands to a code generator. Nothing here depends on a machine.
 *
 * A function's state is an array of cells in its frame: parameters, then variables and temporaries.
 * Its first few variables that hold objects stay in callee-saved registers instead. */
#ifndef MINIVM_PROGRAM_H
#define MINIVM_PROGRAM_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef int64_t value;

/* A value has no tag: its type is known when it is compiled. Lists of types are strings. */
enum type {
    TYPE_NUMBER = 'n',
    TYPE_OBJECT = 'o',
    TYPE_UNUSED = '-' /* the cell of a variable that is in a register */
};

/* A name that starts with '$' holds or gives an object. */
enum type type_of_name(const char *name);

#define REGISTER_COUNT 2

/* Below, `a` is the instruction's cell and `b` is the one after it. */
enum op {
    OP_CONSTANT,      /* a = operand */
    OP_FUNCTION,      /* a = operand, the index of a function that a helper will call */
    OP_COPY,          /* a = cells[operand] */
    OP_GLOBAL,        /* a = globals[operand] */
    OP_FROM_REGISTER, /* a = registers[operand] */
    OP_TO_REGISTER,   /* registers[operand] = a */
    OP_ADD,           /* a = a + b, and so on */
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
    OP_POLL,         /* calls helpers[operand] if another thread wants this one stopped */
    OP_RETURN        /* gives a to the caller */
};

struct instruction {
    enum op op;
    int line;
    int cell;
    value operand;
    const char *argument_types; /* OP_CALL and OP_FUNCTION: what the function will be given */

    /* The stack map of an instruction that may call. */
    char *cell_types;   /* of the cells in use */
    int register_count; /* of the registers in use, which all hold objects */
};

struct function {
    char *name;
    char *parameter_types;
    int cell_count;
    int register_count;
    struct instruction *instructions; /* NULL until the function is defined */
    size_t instruction_count;

    /* The runtime's part. Calls go through `entry`, so no code holds the address of other code. */
    uintptr_t entry;
    struct code *baseline;
    struct code *optimised; /* NULL if there is nothing to assume, or an assumption has failed */
};

struct global {
    char *name;
    _Atomic value current;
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
    HELPER_COLLECT_YOUNG,
    HELPER_SUM,
    HELPER_NODE,
    HELPER_NUMBER,
    HELPER_NEXT,
    HELPER_LINK,
    HELPER_SPAWN,
    HELPER_JOIN,
    HELPER_SLEEP,
    HELPER_FIBER,
    HELPER_RESUME,
    HELPER_YIELD,
    HELPER_DIVIDE,
    HELPER_REMAINDER,
    HELPER_SET_GLOBAL,
    HELPER_STACK_OVERFLOW,
    HELPER_POLL,
    HELPER_COUNT
};

struct task;

struct helper {
    value (*run)(struct task *task, const value *arguments, int line);
    const char *name; /* NULL unless programs call it by name */
    const char *parameter_types;
    /* If not NULL, the first argument names a function that has parameters of these types. */
    const char *callback_types;
};

extern const struct helper helpers[HELPER_COUNT];

/* Reads and checks a file, or exits with a message. `path` is borrowed. */
void program_parse(struct program *program, const char *path);
void program_free(struct program *program);

#endif

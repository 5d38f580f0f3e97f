/* The runtime's state, and what its parts offer each other. */
#ifndef MINIVM_VM_H
#define MINIVM_VM_H

#include "program.h"
#include "support.h"

#include <pcslot.h>

/* Both tiers of a function have the same frame, so one can take over from the other. */
enum tier {
    TIER_BASELINE, /* reads globals from memory */
    TIER_OPTIMISED /* has their first values built in */
};

/* One function, compiled once. The bytes move; this record does not. */
struct code {
    struct code *next;
    struct function *function;
    enum tier tier;
    uint8_t *start;
    size_t length;
    uint32_t *return_offsets; /* by instruction: where its call returns to, or 0 */
    pcslot_line *lines;
    size_t line_count;
    pcslot_code handle;
    bool on_stack;        /* during a collection */
    uint8_t *destination; /* the same */
};

/* A mapping that holds code. It is writable until it is sealed, and executable from then on. */
struct space {
    uint8_t *start;
    size_t size;
    size_t used;
};

#define POISONED_SPACES 16
/* Free bytes after each code object, where perf can imagine its unwind table. */
#define CODE_PADDING 128

struct vm {
    struct program program;
    struct code *codes;
    struct space space;
    struct space poisoned[POISONED_SPACES]; /* the latest old spaces, as a ring */
    size_t next_poisoned;

    pcslot_runtime *runtime;
    pcslot_script *script;
    _Atomic bool interrupted; /* poll at the next helper */

    bool stress;     /* collect around every helper */
    bool show_stack; /* at the next collection */
    struct {
        size_t collections;
        size_t frames_moved;
        size_t frames_deoptimised;
        size_t codes_freed;
    } stats;
};

/* One stack that runs managed code. */
struct thread {
    struct vm *vm;
    uintptr_t stack_limit;
    pcslot_transition *transitions;
};

/* How every compiled function is called, from C or from other compiled code. */
typedef value (*managed_fn)(struct thread *thread, const value *arguments);

/* ---- codegen_*.c: all that depends on the machine ---- */

/* Gives code that runs at any address. Its bytes are from malloc, until it is installed. */
struct code *codegen_compile(const struct program *program, struct function *function,
                             enum tier tier);

/* Fills memory with instructions that raise SIGTRAP. */
void codegen_poison(uint8_t *start, size_t size);

/* ---- code_space.c ---- */

/* Compiles the program, and registers its code with libpcslot. */
void code_install_all(struct vm *vm);
/* Frees the code at *link, which must have no frames, and unlinks it. */
void code_free(struct code **link);
void code_free_all(struct vm *vm);
/* Points the function's entry at its best code. */
void code_update_entry(struct function *function);

struct space space_create(const struct code *codes); /* with room for this list */
uint8_t *space_copy(struct space *space, const struct code *code);
void space_seal(const struct space *space);
/* Makes `space` the current one, and poisons the one before. */
void space_flip(struct vm *vm, struct space space);

/* ---- transitions.c ---- */

value call_managed(struct thread *thread, const struct function *function, const value *arguments);
value call_helper(struct thread *thread, const value *arguments, const struct instruction *call);

/* Options for a walk of this thread's managed frames. */
pcslot_walk_options managed_frames(const struct thread *thread);

/* ---- collector.c ---- */

void collect(struct thread *thread);

/* ---- deoptimiser.c ---- */

bool reads_global(const struct function *function, size_t global);
/* Stops all use of code that has this global's value built in. */
void deoptimise(struct thread *thread, size_t global);

/* ---- events.c ---- */

void events_add_runtime(struct vm *vm);
void events_add_code(struct vm *vm, struct code *code, const pcslot_code_info *info);
/* A safepoint: answers a session's request, and passes on what has happened to code. */
void events_poll(struct vm *vm);

/* ---- stack_table.c ---- */

struct stack_table;

struct stack_table *stack_table_take(const struct thread *thread);
/* Prints the table beside the same stack as it is now, and frees it. */
void stack_table_print(struct stack_table *before, const struct thread *thread);

#endif

/* The runtime's state, and what its parts offer each other. */
#ifndef MINIVM_VM_H
#define MINIVM_VM_H

#include "heap.h"
#include "program.h"
#include "support.h"
#include "system.h"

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

/* Only the atomic ones change while threads run. README.md says what each one counts. */
struct stats {
    size_t collections;
    size_t frames_moved;
    size_t hooked_frames;
    size_t signed_frames;
    size_t frames_deoptimised;
    size_t codes_freed;
    size_t objects_moved;
    size_t cell_roots;
    size_t register_roots;
    size_t saved_by_c;
    size_t minor_collections;
    size_t frames_scanned;
    size_t frames_present; /* scanned or skipped */
    size_t threads_stopped;
    size_t parked_stacks;
    _Atomic size_t hooks_set;
    _Atomic size_t hooks_returned;
    _Atomic size_t hooks_abandoned;
};

struct vm {
    struct program program;
    struct code *codes;
    struct space space;
    struct space poisoned[POISONED_SPACES]; /* the latest old spaces, as a ring */
    size_t next_poisoned;
    pcslot_reloc *reloc; /* during a full collection */
    struct heap heap;

    struct lock *task_lock; /* for the next three, and each task's `busy` and `joiner` */
    struct task *tasks;
    size_t task_count;
    value next_task_id;

    pcslot_runtime *runtime;
    pcslot_script *script;
    _Atomic bool interrupted; /* poll at the next helper */

    bool generational;
    bool stress; /* collect around every helper */
    bool trace;
    bool show_stack; /* at the next full collection */
    bool show_stats;
    struct stats stats;
};

enum task_kind {
    TASK_MAIN,
    TASK_THREAD,
    TASK_FIBER
};

/* One stack that runs managed code: a thread's own, or a fiber's. */
struct task {
    struct vm *vm;
    struct task *next;
    enum task_kind kind;
    value id;
    bool busy; /* it is being created, or it is a fiber that some thread is running */
    const struct function *function;
    value result;
    value held; /* an object that is in no frame: the function's argument, or a helper's result */
    unsigned stress_count;

    uintptr_t stack_limit;
    const volatile uint32_t *safepoint_word; /* of the thread that runs on this stack */
    pcslot_transition *transitions;
    pcslot_watermark *watermark; /* in generational mode */

    bool parked; /* it has frames, no thread runs on it, and `context` has its registers */
    struct context *context;
    struct task *resumed; /* the fiber that runs in its place */

    /* Threads only. */
    pcslot_thread owner;
    struct os_thread *thread;
    struct task *joiner;

    /* Fibers only. */
    pcslot_stack registration; /* 0 until it first runs */
    struct task *resumer;
    bool finished;
};

/* How every compiled function is called, from C or from other compiled code. */
typedef value (*managed_fn)(struct task *task, const value *arguments);

/* ---- codegen.c and the back end, which has all that depends on the machine ---- */

/* Gives code that runs at any address. Its bytes are from malloc, until it is installed. */
struct code *codegen_compile(const struct program *program, struct function *function,
                             enum tier tier);

/* Describes the function's frames. The caller releases the result, which may be NULL. */
pcslot_layout *codegen_layout(const struct function *function);
/* libpcslot's number for one of the REGISTER_COUNT registers. */
unsigned codegen_register_number(int index);

/* Fills memory with instructions that trap. */
void codegen_poison(uint8_t *start, size_t size);
/* Protection bits that pages of code have on this processor, besides the usual ones. */
unsigned codegen_page_protection(void);
/* A thread calls this between any time at which code may have moved, and running that code. */
void codegen_refetch(void);

/* ---- code_space.c ---- */

/* Compiles the program, and registers its code with libpcslot. */
void code_install_all(struct vm *vm);
/* Frees the code at *link, which must have no frames, and unlinks it. */
void code_free(struct code **link);
void code_free_all(struct vm *vm);
/* Points the function's entry at its best code. */
void code_update_entry(struct function *function);
/* The instruction whose call returns to this offset. */
const struct instruction *code_call_at(const struct code *code, size_t offset);

struct space space_create(const struct code *codes); /* with room for this list */
uint8_t *space_copy(struct space *space, const struct code *code);
void space_seal(const struct space *space);
/* Makes `space` the current one, and poisons the one before. */
void space_flip(struct vm *vm, struct space space);

/* ---- transitions.c ---- */

value call_managed(struct task *task, const struct function *function, const value *arguments);
value call_helper(struct task *task, const value *arguments, const struct instruction *call);

/* Options for a walk of this task's stack. */
pcslot_walk_options walk_options(const struct task *task, uint32_t flags);

/* ---- tasks.c ---- */

/* The task starts out busy. */
struct task *task_create(struct vm *vm, enum task_kind kind, int line);
/* The caller holds the lock. */
struct task *task_find(const struct vm *vm, enum task_kind kind, value id);
/* Lets any thread join or resume the task, and so free it. Gives its number. */
value task_offer(struct task *task);
void task_free(struct task *task);

/* ---- threads.c ---- */

void thread_attach(struct task *task, size_t managed_stack_size);
void thread_detach(struct task *task);
value thread_spawn(struct task *self, const struct function *function, value object, int line);
value thread_join(struct task *self, value id, int line);
void thread_join_all(struct task *self);
void thread_sleep(value milliseconds);

/* ---- fibers.c ---- */

value fiber_create(struct task *self, const struct function *function, value object, int line);
value fiber_resume(struct task *self, value id, int line);
void fiber_yield(struct task *self, value result, int line);
void fiber_free(struct task *fiber);

/* ---- world.c ---- */

struct world {
    struct task *self;     /* the one that runs on */
    pcslot_world *threads; /* all others */
};

typedef void (*stack_fn)(struct task *task, pcslot_iter *iter);

/* Another thread may collect before this returns. */
struct world world_stop(struct task *self);
/* Calls `visit` with a new walk of each stack. `flags` is 0 or PCSLOT_WALK_MANAGED_ONLY. */
void world_walk(const struct world *world, uint32_t flags, stack_fn visit);
void world_resume(const struct world *world);

/* ---- collector.c ---- */

enum collection {
    COLLECT_ALL,
    COLLECT_YOUNG /* a minor one, if the mode is generational and the old region has room */
};

void collect(struct task *task, enum collection wanted);

/* ---- roots.c ---- */

/* Passes each root to heap_update(). */
void roots_update(const struct world *world, bool minor);

/* ---- code_mover.c ---- */

void code_move_all(const struct world *world);

/* ---- deoptimiser.c ---- */

bool reads_global(const struct function *function, size_t global);
/* Stops all use of code that has this global's value built in. */
void deoptimise(struct task *task, size_t global);

/* ---- tracer.c ---- */

/* For a helper: hooks its frame, and the compiled frames above it that have no hook yet. */
void trace_frames(struct task *task);

/* ---- events.c ---- */

void events_add_runtime(struct vm *vm);
void events_add_code(struct vm *vm, struct code *code, const pcslot_code_info *info);
/* A safepoint: answers a session's request, and passes on what has happened to code. */
void events_poll(struct vm *vm);

/* ---- stack_table.c ---- */

struct stack_table;

struct stack_table *stack_table_take(const struct task *task);
/* Prints the table beside the same stack as it is now, and frees it. */
void stack_table_print(struct stack_table *before, const struct task *task);

#endif

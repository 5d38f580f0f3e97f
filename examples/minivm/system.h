/* What minivm needs of the operating system. The build picks posix/ or windows/. A function that
 * cannot do its job exits with a message. */
#ifndef MINIVM_SYSTEM_H
#define MINIVM_SYSTEM_H

#include <pcslot.h>
#include <stdio.h>

/* ---- memory.c ---- */

/* The pages start out writable. */
uint8_t *pages_map(size_t size);
void pages_unmap(uint8_t *start, size_t size);
void pages_make_writable(uint8_t *start, size_t size);
/* Also flushes them from the instruction caches. `extra` is more of the system's protection bits.
 */
void pages_make_executable(uint8_t *start, size_t size, unsigned extra);

/* ---- process.c ---- */

/* Makes a trap instruction print `message`, which is borrowed, and exit with EXIT_RUNTIME. */
void process_report_traps(const char *message);
/* The least that the main thread's stack can grow to. */
size_t process_stack_size(void);
/* For good: other threads that use the stream wait. */
void process_seize_stream(FILE *stream);

/* ---- threads.c ---- */

struct lock;

struct lock *lock_create(void);
void lock_free(struct lock *lock);
void lock_take(struct lock *lock);
void lock_drop(struct lock *lock);

struct os_thread;

struct os_thread *os_thread_start(void (*run)(void *data), void *data, size_t stack_size);
/* Waits for the thread to end, and frees it. */
void os_thread_join(struct os_thread *thread);
void os_thread_sleep(int64_t milliseconds);

/* ---- contexts.c: stacks that a thread can switch between ---- */

struct context;

/* Is told where its stack lies, and never returns. */
typedef void (*context_fn)(void *data, void *stack, size_t stack_size);

/* For the calling thread's own stack. That thread frees it. */
struct context *context_adopt(void);
/* A new stack, where the first switch calls `run`. */
struct context *context_create(context_fn run, void *data, size_t stack_size);
void context_free(struct context *context);
/* Parks the calling stack, which is that of `from`. */
void context_switch(struct context *from, struct context *to);
/* For pcslot_iter_init_context(), while the stack is parked. A callee-saved register that is
 * changed through such a walk has its new value when context_switch() returns. */
void *context_registers(struct context *context);

#endif

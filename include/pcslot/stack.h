/* Whose stack a slot is on: threads, and stacks that the program allocates itself (fibers). */
#ifndef PCSLOT_STACK_H
#define PCSLOT_STACK_H

#include <pcslot/base.h>

PCSLOT_BEGIN_DECLS

/* Names a live thread. With POSIX threads it is the pthread_t, cast. */
typedef uintptr_t pcslot_thread;

/* The calling thread. Signal-safe. */
PCSLOT_API pcslot_thread pcslot_thread_self(void);

/* A handle to a registered stack; never 0. A removed stack's handle stays invalid for good. */
typedef uint64_t pcslot_stack;

/* Registers the memory [low, low + size) as a fiber's stack, so that resolvers and return hooks
 * can tell it from others. Walks and hooks work on unregistered stacks too. Signal-safe. */
PCSLOT_API pcslot_status pcslot_stack_add(void *low, size_t size, void *data, pcslot_stack *stack);

/* Unregisters a fiber's stack. Call this before the stack's memory is freed or reused. Hooks still
 * on it are reported as abandoned and their records are freed. Nothing may be running on the stack.
 * Signal-safe. */
PCSLOT_API pcslot_status pcslot_stack_remove(pcslot_stack stack);

/* The registered stack that holds `address`, or 0. If one does and `data` is not NULL, stores the
 * stack's data there. Signal-safe. */
PCSLOT_API pcslot_stack pcslot_stack_find(const void *address, void **data);

PCSLOT_END_DECLS

#endif

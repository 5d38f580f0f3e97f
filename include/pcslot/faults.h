/* Recovery from faults in sampled walks (PCSLOT_WALK_SAMPLED).
 *
 * Without it, and whenever SIGSEGV or SIGBUS is blocked, a sampled walk asks the kernel whether
 * each page can be read. That is slower, gives up at step callbacks, and cannot see a page that
 * another thread unmaps between the question and the read.
 *
 * On Windows a sampled walk always recovers, through a handler of its own frame, and the first two
 * functions have nothing to do. */
#ifndef PCSLOT_FAULTS_H
#define PCSLOT_FAULTS_H

#include <pcslot/base.h>

PCSLOT_BEGIN_DECLS

/* Installs handlers for SIGSEGV and SIGBUS, for good. Faults that are not a sampled walk's reach
 * the earlier handlers as they would have. A handler that the program installs later must pass
 * faults on, or call pcslot_fault_handle(). Doing it again does nothing. Thread-safe. */
PCSLOT_API pcslot_status pcslot_faults_enable(void);

/* For a program that owns SIGSEGV and SIGBUS: promises that its handlers call pcslot_fault_handle()
 * first. pcslot_faults_enable() then installs nothing. Signal-safe. */
PCSLOT_API void pcslot_faults_delegate(void);

/* Takes a handler's siginfo_t and ucontext_t. Nonzero means that the fault was a sampled walk's,
 * and the handler must return at once. On Windows it takes a vectored handler's EXCEPTION_RECORD
 * and CONTEXT, and the handler must then return EXCEPTION_CONTINUE_SEARCH. Signal-safe. */
PCSLOT_API int pcslot_fault_handle(const void *info, void *context);

PCSLOT_END_DECLS

#endif

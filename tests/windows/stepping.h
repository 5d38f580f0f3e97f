/* Single-stepping by the trap flag: a function that runs before each instruction. */
#ifndef TESTS_WINDOWS_STEPPING_H
#define TESTS_WINDOWS_STEPPING_H

#include "portable/system.h"

#define TRAP_FLAG 0x100

static void (*on_step)(CONTEXT *context);
static volatile bool stepping;

/* The callee-saved registers: their numbers, and their encodings in instructions. */
static const struct {
    unsigned number;
    unsigned encoding;
} kept[] = {{PCSLOT_X86_64_RBX, 3},  {PCSLOT_X86_64_RBP, 5},  {PCSLOT_X86_64_RSI, 6},
            {PCSLOT_X86_64_RDI, 7},  {PCSLOT_X86_64_R12, 12}, {PCSLOT_X86_64_R13, 13},
            {PCSLOT_X86_64_R14, 14}, {PCSLOT_X86_64_R15, 15}};

static inline DWORD64 *register_in(CONTEXT *context, unsigned encoding)
{
    return (DWORD64 *)((uintptr_t)context + offsetof(CONTEXT, Rax)) + encoding;
}

static inline LONG WINAPI on_trap(EXCEPTION_POINTERS *exception)
{
    CONTEXT *context = exception->ContextRecord;
    DWORD code = exception->ExceptionRecord->ExceptionCode;
    if (code == EXCEPTION_BREAKPOINT && stepping)
        context->Rip = (uintptr_t)exception->ExceptionRecord->ExceptionAddress + 1;
    else if (code != EXCEPTION_SINGLE_STEP)
        return EXCEPTION_CONTINUE_SEARCH;
    if (stepping)
        on_step(context);
    context->EFlags = stepping ? context->EFlags | TRAP_FLAG : context->EFlags & ~TRAP_FLAG;
    return EXCEPTION_CONTINUE_EXECUTION;
}

/* The function must make no system call. */
static NOINLINE void step_through(void (*function)(void), void (*step)(CONTEXT *context))
{
    void *handler = AddVectoredExceptionHandler(1, on_trap);
    on_step = step;
    stepping = true;
    __asm__ volatile("int3" ::: "memory");
    function();
    stepping = false;
    CHECK(RemoveVectoredExceptionHandler(handler));
}

#endif

/* A program that exits from a signal handler, in the middle of one of calltrace's callbacks. */
#include "step.h"
#include "traced.h"

#include <dlfcn.h>
#include <string.h>

static bool exit_in_tracer(ucontext_t *context)
{
    Dl_info info;
    if (dladdr(pc_of(context), &info) && strstr(info.dli_fname, "/calltrace.so"))
        exit(0);
    return true;
}

int main(void)
{
    fib(5);
    step_with(exit_in_tracer);
    START_STEPPING();
    fib(1);
    _Exit(1);
}

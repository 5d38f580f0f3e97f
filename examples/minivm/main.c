/* minivm: a small runtime whose code moves. README.md says where to start reading. */
#include "vm.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#define MAX_MANAGED_STACK (4ul << 20)

static const char usage[] = "usage: minivm [OPTION]... FILE\n"
                            "  --stress      collect before and after every helper\n"
                            "  --show-stack  show the stack at the first collection\n"
                            "  --stats       count what was moved, deoptimised and freed\n";

static void report_poison(int signal_number)
{
    static const char message[] = "minivm: returned into the poisoned old copy of moved code\n";
    (void)signal_number;
    (void)!write(STDERR_FILENO, message, sizeof message - 1);
    _exit(EXIT_RUNTIME);
}

/* Half of the stack is left to helpers, tracers and whatever lies above main. */
static uintptr_t stack_limit(void)
{
    struct rlimit limit;
    size_t size = MAX_MANAGED_STACK;
    if (getrlimit(RLIMIT_STACK, &limit) == 0 && limit.rlim_cur / 2 < size)
        size = limit.rlim_cur / 2;
    return (uintptr_t)__builtin_frame_address(0) - size;
}

int main(int argc, char **argv)
{
    static struct vm vm;
    const char *path = NULL;
    bool show_stats = false;
    for (int i = 1; i < argc; i++) {
        if (strcmp(argv[i], "--help") == 0)
            return fputs(usage, stdout) == EOF;
        if (strcmp(argv[i], "--stress") == 0)
            vm.stress = true;
        else if (strcmp(argv[i], "--show-stack") == 0)
            vm.show_stack = true;
        else if (strcmp(argv[i], "--stats") == 0)
            show_stats = true;
        else if (argv[i][0] != '-' && !path)
            path = argv[i];
        else
            fail(EXIT_USAGE, "unexpected argument '%s'; try --help", argv[i]);
    }
    if (!path)
        fail(EXIT_USAGE, "no file to run; try --help");

    setvbuf(stdout, NULL, _IOLBF, 0); /* so that report_poison() loses no output */
    signal(SIGTRAP, report_poison);
    program_parse(&vm.program, path);
    code_install_all(&vm);
    struct thread thread = {.vm = &vm, .stack_limit = stack_limit()};
    call_managed(&thread, &vm.program.functions[vm.program.main], NULL);

    if (show_stats)
        fprintf(stderr,
                "collections %zu, frames moved %zu, frames deoptimised %zu, codes freed %zu\n",
                vm.stats.collections, vm.stats.frames_moved, vm.stats.frames_deoptimised,
                vm.stats.codes_freed);
    code_free_all(&vm);
    program_free(&vm.program);
    if (fflush(stdout) != 0 || ferror(stdout))
        fail(EXIT_RUNTIME, "cannot write the output");
    return 0;
}

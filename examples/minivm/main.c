/* minivm: a small runtime whose code and objects move. README.md says where to start reading. */
#include "vm.h"

#include <stdio.h>
#include <string.h>

#define MAX_MANAGED_STACK (4ul << 20)

static const char usage[] =
    "usage: minivm [OPTION]... FILE\n"
    "  --generational  collect young objects on their own, with watermarks\n"
    "  --stress        collect before and after every helper\n"
    "  --trace         hook the return of every compiled frame and helper\n"
    "  --show-stack    show the stack at the first full collection\n"
    "  --stats         count what was moved, scanned and stopped\n";

/* Half of the stack is left to helpers, tracers and whatever lies above main. */
static size_t managed_stack_size(void)
{
    size_t half = process_stack_size() / 2;
    return half < MAX_MANAGED_STACK ? half : MAX_MANAGED_STACK;
}

static void print_stats(const struct stats *stats)
{
    fprintf(stderr, "collections %zu, frames moved %zu, frames deoptimised %zu, codes freed %zu, ",
            stats->collections, stats->frames_moved, stats->frames_deoptimised, stats->codes_freed);
    fprintf(stderr, "objects moved %zu, cell roots %zu, register roots %zu, saved by C %zu, ",
            stats->objects_moved, stats->cell_roots, stats->register_roots, stats->saved_by_c);
    fprintf(stderr, "minor collections %zu, frames scanned %zu, frames skipped %zu, ",
            stats->minor_collections, stats->frames_scanned,
            stats->frames_present - stats->frames_scanned);
    fprintf(stderr, "threads stopped %zu, parked stacks %zu, ", stats->threads_stopped,
            stats->parked_stacks);
    fprintf(stderr, "hooked frames %zu, signed frames %zu, ", stats->hooked_frames,
            stats->signed_frames);
    fprintf(stderr, "hooks set %zu, hooks returned %zu, hooks abandoned %zu\n", stats->hooks_set,
            stats->hooks_returned, stats->hooks_abandoned);
}

int main(int argc, char **argv)
{
    static struct vm vm;
    const char *path = NULL;
    for (int i = 1; i < argc; i++) {
        if (strcmp(argv[i], "--help") == 0)
            return fputs(usage, stdout) == EOF;
        if (strcmp(argv[i], "--stress") == 0)
            vm.stress = true;
        else if (strcmp(argv[i], "--generational") == 0)
            vm.generational = true;
        else if (strcmp(argv[i], "--trace") == 0)
            vm.trace = true;
        else if (strcmp(argv[i], "--show-stack") == 0)
            vm.show_stack = true;
        else if (strcmp(argv[i], "--stats") == 0)
            vm.show_stats = true;
        else if (argv[i][0] != '-' && !path)
            path = argv[i];
        else
            fail(EXIT_USAGE, "unexpected argument '%s'; try --help", argv[i]);
    }
    if (!path)
        fail(EXIT_USAGE, "no file to run; try --help");

    process_report_traps("minivm: returned into the poisoned old copy of moved code\n");
    vm.task_lock = lock_create();
    program_parse(&vm.program, path);
    code_install_all(&vm);
    heap_create(&vm.heap);
    struct task *task = task_create(&vm, TASK_MAIN, 0);
    thread_attach(task, managed_stack_size());
    call_managed(task, &vm.program.functions[vm.program.main], NULL);
    thread_join_all(task);
    thread_detach(task);

    task_free(task);
    while (vm.tasks) /* fibers that have not finished */
        fiber_free(vm.tasks);
    if (vm.show_stats)
        print_stats(&vm.stats);
    lock_free(vm.task_lock);
    heap_free(&vm.heap);
    code_free_all(&vm);
    program_free(&vm.program);
    if (fflush(stdout) != 0 || ferror(stdout))
        fail(EXIT_RUNTIME, "cannot write the output");
    return 0;
}

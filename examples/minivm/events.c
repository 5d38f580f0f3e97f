/* What profilers and debuggers are told: the runtime, its one script, and the lines of its code.
 * Nothing here names a tool. PCSLOT_EVENTS in the environment chooses those. */
#include "vm.h"

/* Runs on whichever thread starts or stops a session. */
static void interrupt(void *data)
{
    struct vm *vm = data;
    vm->interrupted = true;
}

void events_add_runtime(struct vm *vm)
{
    pcslot_runtime_desc desc = {.size = sizeof desc, .interrupt = interrupt, .data = vm};
    check(pcslot_runtime_add(&desc, &vm->runtime), "add the runtime");
    check(pcslot_script_add(vm->runtime, 1, vm->program.path, &vm->script), "add the script");
}

void events_add_code(struct vm *vm, struct code *code, const pcslot_code_info *info)
{
    pcslot_code_source source = {
        .size = sizeof source,
        .script = vm->script,
        .lines = code->lines,
        .line_count = code->line_count,
        .padding = CODE_PADDING,
    };
    check(pcslot_runtime_add_code(vm->runtime, info, &source, &code->handle), "register code");
}

void events_poll(struct vm *vm)
{
    vm->interrupted = false;
    check(pcslot_runtime_poll(vm->runtime), "poll");
}

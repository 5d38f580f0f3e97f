/* Where code lives, and its registration with libpcslot. No page is ever writable and executable at
 * once.
 *
 * Old spaces stay mapped for a while, full of traps. A stale return address then fails at once and
 * by name, instead of landing in newer code that was given the same address. */
#include "vm.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CODE_ALIGNMENT 16

static size_t footprint(const struct code *code)
{
    return (code->length + CODE_PADDING + CODE_ALIGNMENT - 1) / CODE_ALIGNMENT * CODE_ALIGNMENT;
}

static void unmap(const struct space *space)
{
    if (space->start)
        pages_unmap(space->start, space->size);
}

struct space space_create(const struct code *codes)
{
    struct space space = {0};
    for (const struct code *code = codes; code; code = code->next)
        space.size += footprint(code);
    space.start = pages_map(space.size);
    return space;
}

uint8_t *space_copy(struct space *space, const struct code *code)
{
    uint8_t *copy = space->start + space->used;
    space->used += footprint(code);
    return memcpy(copy, code->start, code->length);
}

void space_seal(const struct space *space)
{
    pages_make_executable(space->start, space->size, codegen_page_protection());
}

void space_flip(struct vm *vm, struct space space)
{
    struct space *old = &vm->poisoned[vm->next_poisoned++ % POISONED_SPACES];
    unmap(old);
    *old = vm->space;
    vm->space = space;
    pages_make_writable(old->start, old->size);
    codegen_poison(old->start, old->size);
    space_seal(old);
}

void code_update_entry(struct function *function)
{
    const struct code *best = function->optimised ? function->optimised : function->baseline;
    function->entry = (uintptr_t)best->start;
}

const struct instruction *code_call_at(const struct code *code, size_t offset)
{
    for (size_t i = 0; i < code->function->instruction_count; i++)
        if (code->return_offsets[i] == offset)
            return &code->function->instructions[i];
    fail(EXIT_RUNTIME, "a frame of '%s' is not at a call", code->function->name);
}

static struct code *compile(struct vm *vm, struct function *function, enum tier tier)
{
    struct code *code = codegen_compile(&vm->program, function, tier);
    code->next = vm->codes;
    vm->codes = code;
    return code;
}

static void install(struct vm *vm, struct code *code)
{
    uint8_t *buffer = code->start;
    code->start = space_copy(&vm->space, code);
    free(buffer);

    char name[128];
    snprintf(name, sizeof name, "%s%s", code->function->name,
             code->tier == TIER_OPTIMISED ? " (optimised)" : "");
    pcslot_layout *layout = codegen_layout(code->function);
    pcslot_code_info info = {
        .size = sizeof info,
        .start = (uintptr_t)code->start,
        .length = code->length,
        .name = name,
        .data = code,
        .layout = layout,
    };
    events_add_code(vm, code, &info);
    pcslot_layout_release(layout); /* the code object has its own reference */
}

void code_install_all(struct vm *vm)
{
    struct program *program = &vm->program;
    for (size_t i = 0; i < program->function_count; i++) {
        struct function *function = &program->functions[i];
        function->baseline = compile(vm, function, TIER_BASELINE);
        for (size_t global = 0; global < program->global_count && !function->optimised; global++)
            if (reads_global(function, global))
                function->optimised = compile(vm, function, TIER_OPTIMISED);
    }
    events_add_runtime(vm);
    vm->space = space_create(vm->codes);
    for (struct code *code = vm->codes; code; code = code->next)
        install(vm, code);
    space_seal(&vm->space);
    for (size_t i = 0; i < program->function_count; i++)
        code_update_entry(&program->functions[i]);
    events_poll(vm);
}

void code_free(struct code **link)
{
    struct code *code = *link;
    check(pcslot_code_remove(code->handle), "remove code");
    *link = code->next;
    free(code->return_offsets);
    free(code->lines);
    free(code);
}

void code_free_all(struct vm *vm)
{
    while (vm->codes)
        code_free(&vm->codes);
    check(pcslot_runtime_remove(vm->runtime), "remove the runtime");
    unmap(&vm->space);
    for (size_t i = 0; i < POISONED_SPACES; i++)
        unmap(&vm->poisoned[i]);
}

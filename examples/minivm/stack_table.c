/* Shows one stack on both sides of a collection. Each side comes from a walk of its own. */
#include "vm.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

struct row {
    const char *name;
    const uintptr_t *slot;
    const char *hooked_by;
    uintptr_t pc;
    bool redirected;
};

struct stack_table {
    struct row *rows;
    size_t count;
};

struct stack_table *stack_table_take(const struct task *task)
{
    struct stack_table *table = allocate(1, sizeof *table);
    pcslot_walk_options options = walk_options(task, PCSLOT_WALK_MANAGED_ONLY);
    pcslot_iter iter;
    const pcslot_frame *frame;
    pcslot_status status = pcslot_iter_init(&iter, &options);
    while (status == PCSLOT_OK && (status = pcslot_iter_next(&iter, &frame)) == PCSLOT_OK) {
        if (frame->kind == PCSLOT_FRAME_EXIT) /* the walk jumped here, and has no pc to show */
            continue;
        table->rows = grow(table->rows, table->count, sizeof *table->rows);
        table->rows[table->count++] = (struct row){
            .name = frame->code ? frame->code->name : "[C calls managed code]",
            .slot = frame->slot,
            .hooked_by = frame->hooked_by ? frame->hooked_by : "-",
            .pc = frame->pc,
            .redirected = (frame->flags & PCSLOT_FRAME_REDIRECTED) != 0,
        };
    }
    check(status, "walk the stack");
    return table;
}

static void free_table(struct stack_table *table)
{
    free(table->rows);
    free(table);
}

void stack_table_print(struct stack_table *before, const struct task *task)
{
    struct stack_table *after = stack_table_take(task);
    if (after->count != before->count)
        fail(EXIT_RUNTIME, "the collection changed the number of frames");
    fprintf(stderr, "%-22s  %-14s  %-9s  %-14s  %s\n", "frame", "slot", "hooked by", "pc before",
            "pc after");
    for (size_t i = 0; i < before->count; i++) {
        const struct row *row = &before->rows[i];
        fprintf(stderr, "%-22s  %-14p  %-9s  %#-14" PRIxPTR "  %#" PRIxPTR "%s\n", row->name,
                (const void *)row->slot, row->hooked_by, row->pc, after->rows[i].pc,
                row->redirected ? "  redirected" : "");
    }
    free_table(before);
    free_table(after);
}

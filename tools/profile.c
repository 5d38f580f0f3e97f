#include "profile.h"

#include "mailbox.h"
#include "support.h"
#include "symbols.h"
#include "table.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define HOTTEST 10
#define TABLE_NAME_WIDTH 100

struct function {
    const char *name;
    uint64_t self;
    uint64_t total;
    uint64_t last_sample; /* so that recursion counts once */
};

struct module {
    struct symbols *symbols;
    struct function *nameless; /* stands for all its code without a symbol */
    uint64_t checked;          /* in which round */
};

static struct table functions; /* by the name as it is written */
static struct table aliases;   /* the same, by the name as it was found */
static struct table modules;   /* by path */
static struct table stacks;    /* arrays of functions, innermost first */
static uint64_t sample_count;
static uint64_t round_number = 1;

/* flamegraph.pl takes a last word that is a number for a second count. */
static void join_last_number(char *name)
{
    size_t length = strlen(name);
    while (length && name[length - 1] == ' ')
        name[--length] = '\0';
    char *space = strrchr(name, ' ');
    if (space && !space[1 + strspn(space + 1, "0123456789.")])
        *space = '_';
}

static struct function *function_named(const char *name)
{
    struct entry *alias = table_entry(&aliases, name, strlen(name));
    if (alias->value)
        return alias->value;
    char *clean = printable(name);
    join_last_number(clean);
    const char *written = *clean ? clean : "[unnamed code]";
    struct entry *entry = table_entry(&functions, written, strlen(written));
    free(clean);
    if (!entry->value) {
        entry->value = resize(NULL, 1, sizeof(struct function));
        *(struct function *)entry->value = (struct function){.name = entry->key};
    }
    return alias->value = entry->value;
}

/* A file that has gone keeps the symbols that it had. */
static struct module *module_at(const char *path, const struct origin *origin, const char *relative)
{
    struct entry *entry = table_entry(&modules, path, strlen(path));
    struct module *module = entry->value;
    if (!module) {
        char *label = text("[%s]", *path ? basename(path) : "program");
        module = entry->value = resize(NULL, 1, sizeof *module);
        *module = (struct module){.nameless = function_named(label)};
        free(label);
    }
    if (module->checked == round_number)
        return module;
    module->checked = round_number;
    struct symbols *symbols = symbols_of_file(path);
    if (!symbols && relative) {
        char *moved = text("/proc/%d/cwd/%s", origin->process, relative);
        symbols = strcmp(relative, "linux-vdso.so.1") ? symbols_of_file(moved) : symbols_of_vdso();
        free(moved);
    }
    if (symbols)
        module->symbols = symbols;
    return module;
}

static struct module *module_named(const char *name, const struct origin *origin)
{
    if (!*name || *name == '/')
        return module_at(*name ? name : origin->program, origin, NULL);
    char *path = text("%s/%s", origin->directory, name);
    struct module *module = module_at(path, origin, name);
    free(path);
    return module;
}

/* The number of functions, or 0 if the sample is damaged. */
static size_t name_frames(const pcslot_sample *sample, const struct origin *origin,
                          struct function **stack)
{
    pcslot_sample_frame frame = {.size = sizeof frame};
    const char *module_name = NULL;
    struct module *module = NULL;
    size_t depth = 0;
    for (; depth < sample->frame_count; depth++) {
        if (depth == MAILBOX_FRAMES || pcslot_sample_get_frame(sample, depth, &frame) != PCSLOT_OK)
            return 0;
        if (!frame.name || frame.kind == PCSLOT_FRAME_GENERATED) {
            stack[depth] = function_named(frame.name ? frame.name : "[unknown]");
            continue;
        }
        if (frame.name != module_name)
            module = module_named(module_name = frame.name, origin);
        /* A return address may be just past its function. No call leads to a signal frame. */
        bool exact = frame.flags & PCSLOT_FRAME_INTERRUPTED || frame.kind == PCSLOT_FRAME_SIGNAL;
        const char *name = symbols_find(module->symbols, frame.pc - frame.base - !exact, NULL);
        stack[depth] = name ? function_named(name) : module->nameless;
    }
    if (depth && sample->status != PCSLOT_END)
        stack[depth++] = function_named("[truncated]");
    return depth;
}

bool profile_add(const pcslot_sample *sample, const struct origin *origin)
{
    struct function *stack[MAILBOX_FRAMES + 1];
    size_t depth = name_frames(sample, origin, stack);
    if (!depth)
        return false;
    table_entry(&stacks, stack, depth * sizeof(void *))->count++;
    sample_count++;
    stack[0]->self++;
    for (size_t i = 0; i < depth; i++) {
        stack[i]->total += stack[i]->last_sample != sample_count;
        stack[i]->last_sample = sample_count;
    }
    return true;
}

void profile_recheck_files(void)
{
    round_number++;
}

static size_t depth_of(const struct entry *stack)
{
    return stack->size / sizeof(void *);
}

/* Level 0 is the outermost. */
static const char *name_at(const struct entry *stack, size_t level)
{
    return ((struct function *const *)stack->key)[depth_of(stack) - 1 - level]->name;
}

static int by_names(const void *left, const void *right)
{
    const struct entry *a = *(struct entry *const *)left;
    const struct entry *b = *(struct entry *const *)right;
    for (size_t level = 0; level < depth_of(a) && level < depth_of(b); level++)
        if (name_at(a, level) != name_at(b, level))
            return strcmp(name_at(a, level), name_at(b, level));
    return (int)depth_of(a) - (int)depth_of(b);
}

void profile_write_folded(FILE *out)
{
    struct entry **sorted = table_sorted(&stacks, by_names);
    for (size_t i = 0; i < stacks.count; i++) {
        for (size_t level = 0; level < depth_of(sorted[i]); level++)
            fprintf(out, "%s%s", level ? ";" : "", name_at(sorted[i], level));
        fprintf(out, " %" PRIu64 "\n", sorted[i]->count);
    }
    free(sorted);
}

static int by_heat(const void *left, const void *right)
{
    const struct function *a = (*(struct entry *const *)left)->value;
    const struct function *b = (*(struct entry *const *)right)->value;
    return a->self == b->self ? strcmp(a->name, b->name) : a->self > b->self ? -1 : 1;
}

void profile_write_hottest(FILE *out)
{
    if (!sample_count)
        return;
    struct entry **sorted = table_sorted(&functions, by_heat);
    fputs("    self   total  function\n", out);
    for (size_t i = 0; i < functions.count && i < HOTTEST; i++) {
        const struct function *function = sorted[i]->value;
        if (!function->self)
            break;
        int width = (int)strnlen(function->name, TABLE_NAME_WIDTH);
        while ((function->name[width] & 0xc0) == 0x80) /* not inside a character */
            width--;
        fprintf(out, "  %5.1f%%  %5.1f%%  %.*s%s\n",
                100.0 * (double)function->self / (double)sample_count,
                100.0 * (double)function->total / (double)sample_count, width, function->name,
                function->name[width] ? "..." : "");
    }
    free(sorted);
}

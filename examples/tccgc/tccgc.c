/* A copying collector for code that libtcc compiles.
 *
 * Scripts are C, compiled on their first call. A collection moves each script that has a frame on
 * the stack, and frees the others. libtcc knows nothing of this: on x86-64 its frames are a plain
 * frame-pointer chain, which is the default layout.
 *
 * Assumed of the scripts: no static variables, and no pointer to their own code or constants that
 * lives across a call. */
#include <libtcc.h>
#include <pcslot.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

typedef struct place {
    void *start;
    size_t length;
    long (*run)(long);
} place;

typedef struct script {
    const char *name;
    const char *source;
    pcslot_code code; /* 0 while it is not compiled */
    place now;
    place next; /* during a collection: where it goes, if it is live */
} script;

static const char prelude[] = "enum { MAIN, PYRAMID, SQUARE };"
                              "long call(int script, long n);"
                              "void collect(void);";

static script scripts[] = {
    {.name = "main",
     .source =
         "long run(long n) { long sum = 0; while (n) sum += call(PYRAMID, n--); return sum; }"},
    {.name = "pyramid",
     .source = "static long layer(long n) { long s = call(SQUARE, n); collect(); return s; }"
               "long run(long n) { return n ? layer(n) + run(n - 1) : 0; }"},
    {.name = "square", .source = "long run(long n) { return n * n; }"},
};

#define SCRIPT_COUNT (sizeof scripts / sizeof *scripts)

static struct {
    unsigned moved, freed, frames, hooked;
} counts;

static long call(int number, long n);
static void collect(void);

_Noreturn static void fail(const char *what, const char *why)
{
    fprintf(stderr, "tccgc: %s: %s\n", what, why);
    exit(1);
}

static void check(pcslot_status status, const char *what)
{
    if (status != PCSLOT_OK)
        fail(what, pcslot_status_message(status));
}

/* libtcc's output holds absolute addresses, so its bytes cannot just be copied. But compiling the
 * same source for another address gives every instruction the same offset. */
static place compile(const script *s)
{
    TCCState *tcc = tcc_new();
    char *text;
    if (!tcc || asprintf(&text, "%s%s", prelude, s->source) < 0)
        fail(s->name, "out of memory");
    tcc_set_options(tcc, "-nostdlib");
    tcc_set_output_type(tcc, TCC_OUTPUT_MEMORY);
    tcc_add_symbol(tcc, "call", (const void *)call);
    tcc_add_symbol(tcc, "collect", (const void *)collect);
    int length = tcc_compile_string(tcc, text) == 0 ? tcc_relocate(tcc, NULL) : -1;
    if (length <= 0)
        fail(s->name, "cannot be compiled");

    place p = {.length = (size_t)length};
    p.start = mmap(NULL, p.length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (p.start == MAP_FAILED || tcc_relocate(tcc, p.start) < 0 ||
        mprotect(p.start, p.length, PROT_READ | PROT_EXEC) != 0)
        fail(s->name, "cannot be put into memory");
    p.run = (long (*)(long))tcc_get_symbol(tcc, "run");
    tcc_delete(tcc);
    free(text);
    return p;
}

/* Frees the memory but keeps the addresses, so that a return address left behind would crash. */
static void poison(place p)
{
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED;
    if (mmap(p.start, p.length, PROT_NONE, flags, -1, 0) == MAP_FAILED)
        fail("old code", "cannot be freed");
}

static long call(int number, long n)
{
    script *s = &scripts[number];
    if (!s->code) {
        s->now = compile(s);
        pcslot_code_info info = {.size = sizeof info,
                                 .start = (uintptr_t)s->now.start,
                                 .length = s->now.length,
                                 .name = s->name,
                                 .data = s};
        check(pcslot_code_add(&info, &s->code), s->name);
    }
    return s->now.run(n);
}

static uintptr_t evacuate(const pcslot_frame *frame, void *data)
{
    (void)data;
    script *s = frame->code->data;
    if (!s->next.start)
        s->next = compile(s);
    counts.frames++;
    counts.hooked += (frame->flags & PCSLOT_FRAME_HOOKED) != 0;
    return (uintptr_t)s->next.start;
}

static void collect(void)
{
    check(pcslot_relocate(NULL, evacuate, NULL, NULL), "cannot move code");
    for (script *s = scripts; s < scripts + SCRIPT_COUNT; s++) {
        if (!s->code)
            continue;
        if (s->next.start) {
            counts.moved++;
        } else {
            check(pcslot_code_remove(s->code), s->name);
            s->code = 0;
            counts.freed++;
        }
        poison(s->now);
        s->now = s->next;
        s->next = (place){0};
    }
}

int main(void)
{
    printf("result: %ld\n", call(0, 10));
    printf("scripts: %u moved, %u freed\n", counts.moved, counts.freed);
    printf("frames: %u rewritten, %u of them hooked\n", counts.frames, counts.hooked);
    return 0;
}

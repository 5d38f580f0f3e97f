/* What the fuzz targets share. Each target is linked with support.c and the static libraries. */
#ifndef TESTS_FUZZ_H
#define TESTS_FUZZ_H

#include <pcslot.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define PAGE ((size_t)4096)

/* It aborts, so that libFuzzer keeps the input. */
#define REQUIRE(condition) \
    ((condition) ? (void)0 : requirement_failed(__FILE__, __LINE__, #condition))
#define REQUIRE_OK(call) REQUIRE((call) == PCSLOT_OK)
_Noreturn void requirement_failed(const char *file, int line, const char *condition);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

struct input {
    const uint8_t *data;
    size_t size;
};

/* Takes a number of up to 8 bytes off the front. Past the end, the bytes are 0. */
uint64_t take(struct input *input, size_t size);
/* A copy with a NUL after it, to be freed. */
char *text_of(struct input input);
/* Zeroed pages, far from any others. */
void *fenced(size_t size);
/* A descriptor for a file with these contents, until the next call. */
int file_of(struct input input);
/* From now on, the library reads this instead of any file in /proc of that name. */
void serve_as(const char *name, struct input input);
/* How often it has been opened since. */
extern unsigned times_served;

/* ---- module.c: a module that the loader seems to have loaded ---- */

#define TEXT_SIZE PAGE
#define MAX_DATA_SIZE (16 * PAGE)
#define DATA_OFFSET (PAGE + TEXT_SIZE) /* the headers come first, and then the text */
#define CALL_SIZE 2                    /* the text is all calls */

/* Offsets into the data. Nothing checks them. */
struct module_parts {
    uint16_t notes, notes_size;
    uint16_t dynamic, dynamic_size;
    uint16_t eh_frame_hdr;
    uint8_t note_alignment;
};

uintptr_t module_text(void);
void load_module(struct input data, struct module_parts parts);
void unload_module(void);

/* ---- stepping.c: one step from a pc, on a stack that is full of return addresses ---- */

struct step {
    pcslot_status status;
    bool unwound;  /* the first frame was */
    bool is_plain; /* and its caller's is well inside the stack */
    uintptr_t caller_sp;
    uintptr_t *return_slot;
    uintptr_t *saved[6]; /* where the caller's callee-saved registers are */
};

struct step step_from(uintptr_t pc, uint32_t walk_flags);
/* Steps by these call frame instructions as native code and as generated code, and compares. */
void compare_steps(struct input instructions, size_t offset, uint32_t walk_flags);

#endif

/* Moving the code of 10,000 generated frames, beside a bare loop that checks nothing. */
#include "bench.h"
#include "jit.h"

#define DEPTH 10000
#define OBJECTS 64
#define SPACING ((size_t)64)
#define SEMISPACE (OBJECTS * SPACING)

/* push rbp; mov rbp, rsp; dec rsi; jz top; call next; pop rbp; ret; top: call rdi; pop rbp; ret */
static const struct body link_body = {
    "\x55\x48\x89\xe5\x48\xff\xce\x74\x07\xe8....\x5d\xc3\xff\xd7\x5d\xc3", 20, 14};
#define CALL_OPERAND 10

static pcslot_code codes[OBJECTS];
static uintptr_t *innermost;
static uintptr_t new_start[2 * OBJECTS]; /* the bare loop's table, by the old place */
static size_t frames;

static uintptr_t to_other_space(const pcslot_frame *frame, void *unused)
{
    (void)unused;
    frames++;
    return frame->code->start ^ SEMISPACE;
}

/* Each moves the code there and back again. */
static void by_pcslot(void)
{
    frames = 0;
    for (int way = 0; way < 2; way++)
        CHECK_OK(pcslot_relocate(to_other_space, NULL));
    CHECK(frames == 2ul * DEPTH);
}

static void by_bare_loop(void)
{
    uintptr_t base = at(0) + -at(0) % (2 * SEMISPACE);
    for (int way = 0; way < 2; way++)
        for (uintptr_t *fp = innermost; fp[1] - base < 2 * SEMISPACE; fp = (uintptr_t *)fp[0])
            fp[1] = new_start[(fp[1] - base) / SPACING] + fp[1] % SPACING;
}

static void by_walk(void)
{
    pcslot_iter iter;
    CHECK_OK(pcslot_iter_init(&iter, NULL));
    CHECK_STATUS(finish(&iter), PCSLOT_END);
}

static long compare(void *unused)
{
    (void)unused;
    innermost = __builtin_frame_address(0);
    table("10,000 generated frames of 64 code objects", "ns a frame");
    row("a bare frame-pointer loop with a table lookup", measure(by_bare_loop) / 2 / DEPTH);
    row("pcslot_iter_next", measure(by_walk) / DEPTH);
    row("pcslot_relocate", measure(by_pcslot) / 2 / DEPTH);
    return 42;
}

int main(int argc, char **argv)
{
    bench_start(argc, argv);
    size_t first = -at(0) % (2 * SEMISPACE);
    for (size_t i = 0; i < OBJECTS; i++) {
        size_t place = first + i * SPACING;
        int32_t distance =
            (int32_t)((i + 1) % OBJECTS * SPACING - i * SPACING - link_body.return_offset);
        codes[i] = install(&link_body, place, NULL);
        memcpy(writable(at(place + CALL_OPERAND)), &distance, sizeof distance);
        new_start[i] = at(place + SEMISPACE);
        new_start[i + OBJECTS] = at(place);
    }
    /* It returns through every frame, and the other space is poison. */
    CHECK(run(codes[0], compare, (void *)DEPTH) == 42);
    return 0;
}

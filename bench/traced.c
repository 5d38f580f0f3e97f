/* Walks under uftrace, with every frame traced, at two depths. Only descend() is compiled
 * for it. */
#include "bench.h"

#define UNTRACED __attribute__((no_instrument_function))

static int depth;

static UNTRACED void walk(void)
{
    pcslot_iter iter;
    const pcslot_frame *frame;
    int hooked = 0;
    pcslot_status status = pcslot_iter_init(&iter, NULL);
    while (status == PCSLOT_OK && (status = pcslot_iter_next(&iter, &frame)) == PCSLOT_OK)
        hooked += frame->hooked_by != NULL;
    if (status != PCSLOT_END || hooked != depth) {
        fprintf(stderr, "%d of %d frames hooked: %s\n", hooked, depth, pcslot_status_name(status));
        exit(1);
    }
}

static NOINLINE double descend(int levels)
{
    double time = levels > 1 ? descend(levels - 1) : measure(walk);
    NO_TAIL_CALL();
    return time;
}

UNTRACED int main(int argc, char **argv)
{
    bench_start(argc, argv);
    table("The iterator under uftrace, every frame traced", "ns a frame");
    double shallow = descend(depth = 64) / 64;
    double deep = descend(depth = 1000) / 1000;
    row("depth 64", shallow);
    row("depth 1,000", deep);
    ratio("depth 1,000 against depth 64", shallow, deep, 0.5);
    return 0;
}

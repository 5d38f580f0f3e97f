/* A stack of frames that are signed with either key or with none, in the program and in a library
 * that it loads. Prints whether any was signed.
 *
 * With a second argument it takes a signature off, which must be fatal. */
#include "jit.h"
#include "two_exits.h"

#include <dlfcn.h>

#define DEPTH 60
#define MAX_FRAMES (4ul * DEPTH)

typedef long (*below_fn)(uintptr_t *slot, void *caller);
typedef long layer_fn(below_fn below);
layer_fn layer_none, layer_a, layer_b;

static layer_fn *layers[] = {layer_none, layer_a, layer_b, NULL};
static uintptr_t *slots[DEPTH]; /* outermost first */
static void *callers[DEPTH];
static size_t depth;
static void (*at_the_top)(void);
static int signed_slots[COUNT(layers)], returns;

static long go_on(uintptr_t *slot, void *caller)
{
    slots[depth] = slot;
    callers[depth] = caller;
    signed_slots[depth % COUNT(layers)] += *slot != stripped(*slot);
    if (++depth < DEPTH)
        return two_exits((callee_fn)(void (*)(void))layers[depth % COUNT(layers)], (void *)go_on);
    at_the_top();
    NO_TAIL_CALL();
    return 0;
}

/* `moved` says whether the layers return to second_exit. */
static void with_stack(void (*top)(void), bool moved)
{
    depth = 0;
    at_the_top = top;
    long result = two_exits((callee_fn)(void (*)(void))layers[0], (void *)go_on);
    CHECK(result == DEPTH * (1L + (moved ? BY_SECOND_EXIT : 0)));
}

static void read_in_every_way(void)
{
    void *pcs[MAX_FRAMES];
    uintptr_t batch[MAX_FRAMES], *places[MAX_FRAMES];
    size_t count = (size_t)pcslot_backtrace(pcs, MAX_FRAMES), batched, placed, left = DEPTH;
    pcslot_iter iter;
    const pcslot_frame *frame;
    CHECK_OK(pcslot_iter_init(&iter, NULL));
    CHECK_STATUS(pcslot_iter_pcs(&iter, batch, MAX_FRAMES, &batched), PCSLOT_END);
    CHECK_STATUS(pcslot_backtrace_slots(places, MAX_FRAMES, &placed), PCSLOT_END);
    CHECK(batched == count && placed == count);
    CHECK_OK(pcslot_iter_init(&iter, NULL));
    CHECK_OK(pcslot_iter_next(&iter, &frame));
    for (size_t i = 1; i < count; i++) {
        CHECK_OK(pcslot_iter_next(&iter, &frame));
        CHECK(frame->pc == stripped(frame->pc) && frame->pc == batch[i]);
        CHECK(frame->pc == (uintptr_t)pcs[i] && frame->resolved_slot == places[i]);
        if (!left || frame->slot != slots[left - 1])
            continue;
        uintptr_t pc = 0;
        CHECK_OK(pcslot_slot_get(slots[--left], &pc));
        CHECK(pc == frame->pc && pc == (uintptr_t)callers[left]);
        CHECK(pcslot_resolve(slots[left]) == frame->resolved_slot);
    }
    CHECK(left == 0);
}

static void rewrite_slots(void)
{
    for (size_t i = 0; i < DEPTH; i++)
        CHECK_OK(pcslot_slot_set(slots[i], (uintptr_t)second_exit));
}

static void rewrite_frames(void)
{
    pcslot_iter iter;
    CHECK_OK(pcslot_iter_init(&iter, NULL));
    for (size_t i = 0; i < DEPTH; i++)
        CHECK_OK(pcslot_frame_set_pc(frame_at(&iter, first_exit), (uintptr_t)second_exit));
}

static void count_return(pcslot_return *ret, void *unused)
{
    (void)unused;
    CHECK(ret->caller == (uintptr_t)first_exit || ret->caller == (uintptr_t)second_exit);
    returns += ret->reason == PCSLOT_RETURNED;
}

static void hook_slots(void)
{
    for (size_t i = 0; i < DEPTH; i++) {
        CHECK_OK(pcslot_hook_return(slots[i], count_return, NULL));
        CHECK(pcslot_is_trampoline(*slots[i]));
    }
    read_in_every_way();
}

static void hook_and_rewrite(void)
{
    hook_slots();
    rewrite_frames();
}

static void hook_rewrite_and_unhook(void)
{
    hook_and_rewrite();
    for (size_t i = 0; i < DEPTH; i++)
        CHECK_OK(pcslot_unhook_slot(slots[i], NULL));
}

static uintptr_t next_place(const pcslot_frame *frame, void *unused)
{
    (void)unused;
    return frame->code->start + 64;
}

static long move_code(uintptr_t *slot, void *caller)
{
    (void)slot;
    CHECK_OK(pcslot_relocate(NULL, next_place, NULL, NULL));
    uintptr_t old = (uintptr_t)caller - fixed_body.return_offset;
    move_bytes(old, old + 64, fixed_body.size);
    return 0;
}

/* Each layer signs an address in generated code, many times as a signature may be all zeros. */
static void relocate_callers(void)
{
    pcslot_code code = install(&fixed_body, 0, fixed_layout());
    for (size_t i = 0; i < 1000; i++)
        CHECK(run(code, (callee_fn)(void (*)(void))layers[i % COUNT(layers)], (void *)move_code) ==
              2);
}

static void strip_slots(void)
{
    for (size_t i = 0; i < DEPTH; i++)
        *slots[i] = stripped(*slots[i]);
}

int main(int argc, char **argv)
{
    CHECK(argc >= 2 && (layers[3] = (layer_fn *)dlsym(dlopen(argv[1], RTLD_NOW), "layer_b")));
    if (argc > 2)
        with_stack(strip_slots, false);
    for (int warm = 0; warm < 2; warm++) {
        with_stack(read_in_every_way, false);
        with_stack(rewrite_slots, true);
        with_stack(rewrite_frames, true);
        with_stack(hook_slots, false);
        with_stack(hook_and_rewrite, true);
        with_stack(hook_rewrite_and_unhook, true);
    }
    CHECK(returns == 4 * DEPTH && !signed_slots[0]);
    relocate_callers();
    bool all = signed_slots[1] && signed_slots[2] && signed_slots[3];
    CHECK(all || !(signed_slots[1] || signed_slots[2] || signed_slots[3]));
    puts(all ? "signed" : "never signed");
}

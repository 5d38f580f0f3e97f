/* Walks against what each function knows of itself, and code that moves under hooks. */
#include "portable/system.h"

#define DEPTH 40

static pcslot_code code;
static uintptr_t *slots[DEPTH];
static uintptr_t callers[DEPTH];
static int returns;

static void count_return(pcslot_return *ret, void *data)
{
    (void)data;
    returns += ret->reason == PCSLOT_RETURNED;
}

/* Every other frame is generated, from the third on. */
static NOINLINE void check_stack(void)
{
    pcslot_iter iter;
    const pcslot_frame *frame;
    void *pcs[4 * DEPTH];
    CHECK(pcslot_backtrace(pcs, COUNT(pcs)) > 2 * DEPTH);
    CHECK_OK(pcslot_iter_init(&iter, NULL));
    CHECK_OK(pcslot_iter_next(&iter, &frame));
    for (int i = 0; i < DEPTH; i++) {
        CHECK_OK(pcslot_iter_next(&iter, &frame));
        CHECK(frame->kind == PCSLOT_FRAME_NATIVE && frame->return_slot == slots[i]);
        CHECK_OK(pcslot_iter_next(&iter, &frame));
        CHECK(frame->kind == PCSLOT_FRAME_GENERATED && frame->code->handle == code);
        CHECK(frame->pc == callers[i] && (uintptr_t)pcs[2 * i + 2] == callers[i]);
        CHECK((frame->flags & PCSLOT_FRAME_HOOKED) == (i % 2 ? 0 : PCSLOT_FRAME_HOOKED));
    }
    CHECK_STATUS(run_out(&iter), PCSLOT_END);
}

static uintptr_t to_other_half(const pcslot_frame *frame, void *data)
{
    (void)data;
    return code_place((frame->code->start - code_place(0)) ^ CODE_SPACE / 2);
}

static NOINLINE intptr_t descend(void *data)
{
    intptr_t level = (intptr_t)data;
    slots[level] = OWN_SLOT();
    CHECK_OK(pcslot_slot_get(slots[level], &callers[level]));
    if (level % 2 == 0)
        CHECK_OK(pcslot_hook_return(slots[level], count_return, NULL));
    if (level) {
        intptr_t result = entry_of(code)((void *)(level - 1), descend);
        NO_TAIL_CALL();
        return result;
    }
    check_stack();
    check_stack(); /* from the cache */
    uintptr_t from = (uintptr_t)entry_of(code);
    CHECK_OK(pcslot_relocate(NULL, to_other_half, NULL, NULL));
    move_code(from, (uintptr_t)entry_of(code), calling.size);
    for (int i = 0; i < DEPTH; i++)
        callers[i] += (uintptr_t)entry_of(code) - from;
    check_stack();
    return 0;
}

static void run(void *data)
{
    (void)data;
    returns = 0;
    CHECK(entry_of(code)((void *)(DEPTH - 1), descend) == DEPTH);
    CHECK(returns == DEPTH / 2);
}

static struct fiber home;
static struct fiber away;

static void run_on_fiber(void)
{
    run(NULL);
    switch_fiber(&away, &home);
}

static intptr_t walk_out(void *data)
{
    pcslot_iter iter;
    (void)data;
    CHECK_OK(pcslot_iter_init(&iter, NULL));
    return run_out(&iter);
}

int main(void)
{
    struct thread thread;
    code = add_scrap(&calling, 0);
    run(NULL);
    start_thread(&thread, run, NULL);
    join_thread(&thread);
    make_fiber(&away, run_on_fiber);
    switch_fiber(&home, &away);

    scrap_fn unregistered = entry_of(code);
    CHECK_OK(pcslot_code_remove(code));
    CHECK_STATUS(unregistered(NULL, walk_out) - 1, PCSLOT_ERR_UNKNOWN_CODE);
    return 0;
}

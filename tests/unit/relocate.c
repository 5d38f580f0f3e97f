/* Relocation. Old copies are poisoned, so a missed rewrite traps. */
#include "jit.h"
#include "step.h"
#include "tracer.h"

#include <criterion/criterion.h>
#include <pthread.h>
#include <ucontext.h>

static pcslot_code codes[3];
static callee_fn at_the_top;

/* Calls codes[0], [1], [2], [0]... and then at_the_top. */
static long descend(void *depth)
{
    size_t n = (size_t)depth;
    return n ? run(codes[n % COUNT(codes)], descend, (void *)(n - 1)) : at_the_top(NULL);
}

static long call_through(size_t depth, callee_fn top)
{
    for (size_t i = 0; i < COUNT(codes); i++)
        codes[i] = codes[i] ? codes[i] : install(&chain_body, (i + 1) * chain_body.size, NULL);
    at_the_top = top;
    return descend((void *)depth);
}

static void move_all_bytes(uintptr_t distance)
{
    move_bytes(info_of(codes[0]).start - distance, info_of(codes[0]).start, 3 * chain_body.size);
}

static uintptr_t by_distance(const pcslot_frame *frame, void *distance)
{
    return frame->code->start + (uintptr_t)distance;
}

static long relocate_in_one_call(void *unused)
{
    (void)unused;
    /* The old copy holds forwarding pointers already. */
    poison(at(0), 4 * chain_body.size);
    CHECK_OK(pcslot_relocate(NULL, by_distance, (void *)8192, NULL));
    for (size_t i = 0; i < COUNT(codes); i++)
        emit(&chain_body, info_of(codes[i]).start);
    return 0;
}

Test(relocate, one_call_moves_thousands_of_frames)
{
    cr_assert_eq(call_through(3000, relocate_in_one_call), 3000);
    cr_assert_eq(info_of(codes[0]).start, at(8192 + chain_body.size));
}

static pcslot_reloc *begin_with_own_stack(pcslot_reloc_fn visit, void *data)
{
    pcslot_reloc *reloc;
    pcslot_iter iter;
    CHECK_OK(pcslot_reloc_begin(&reloc));
    CHECK_OK(pcslot_iter_init(&iter, NULL));
    pcslot_reloc_add_stack(reloc, &iter, visit, data);
    return reloc;
}

static void declare_all(pcslot_reloc *reloc, uintptr_t distance)
{
    for (size_t i = 0; i < COUNT(codes); i++)
        CHECK_OK(pcslot_reloc_move(reloc, codes[i], info_of(codes[i]).start + distance));
}

/* Each object lands exactly on its neighbour, so a second rewrite would move a pc again. */
static long slide(void *unused)
{
    (void)unused;
    pcslot_iter iter;
    pcslot_reloc *reloc = begin_with_own_stack(NULL, NULL);
    declare_all(reloc, -chain_body.size);
    CHECK_OK(pcslot_iter_init(&iter, NULL));
    CHECK_OK(pcslot_reloc_add_stack(reloc, &iter, by_distance, (void *)-chain_body.size));
    CHECK_OK(pcslot_reloc_prepare(reloc));
    cr_assert_eq(info_of(codes[0]).start, at(chain_body.size));
    CHECK_OK(pcslot_reloc_commit(reloc));
    move_all_bytes(-chain_body.size);
    CHECK_OK(pcslot_iter_init(&iter, NULL));
    for (size_t n = 1; n <= 6; n++)
        cr_assert_eq(next_generated(&iter)->code->handle, codes[n % COUNT(codes)]);
    return 0;
}

Test(relocate, sliding_compaction_with_the_stack_added_twice)
{
    cr_assert_eq(call_through(6, slide), 6);
    cr_assert_eq(info_of(codes[0]).start, at(0));
}

static void expect_refusal(pcslot_reloc *reloc, pcslot_status status)
{
    CHECK_STATUS(pcslot_reloc_prepare(reloc), status);
    CHECK_STATUS(pcslot_reloc_commit(reloc), PCSLOT_ERR_STATE);
    pcslot_reloc_abort(reloc);
    for (size_t i = 0; i < COUNT(codes); i++)
        cr_assert_eq(info_of(codes[i]).start, at((i + 1) * chain_body.size));
}

static uintptr_t somewhere_new_each_time(const pcslot_frame *frame, void *calls)
{
    return frame->code->start + 4096 * ++*(size_t *)calls;
}

static long refuse(void *unused)
{
    (void)unused;
    pcslot_code bystander = add_range(at(4096 + 3 * chain_body.size), 1, NULL);
    expect_refusal(begin_with_own_stack(by_distance, (void *)4096), PCSLOT_ERR_OVERLAP);
    CHECK_OK(pcslot_code_remove(bystander));

    pcslot_reloc *reloc = begin_with_own_stack(NULL, NULL);
    CHECK_OK(pcslot_reloc_move(reloc, codes[0], at(4096)));
    CHECK_OK(pcslot_reloc_move(reloc, codes[1], at(4097)));
    expect_refusal(reloc, PCSLOT_ERR_OVERLAP);

    pcslot_walk_options sampled = {.size = sizeof sampled, .flags = PCSLOT_WALK_SAMPLED};
    CHECK_STATUS(pcslot_relocate(&sampled, by_distance, (void *)4096, NULL), PCSLOT_ERR_READ_ONLY);

    size_t calls = 0;
    expect_refusal(begin_with_own_stack(somewhere_new_each_time, &calls), PCSLOT_ERR_CONFLICT);

    reloc = begin_with_own_stack(by_distance, (void *)4096);
    CHECK_STATUS(pcslot_reloc_move(reloc, bystander, at(9000)), PCSLOT_ERR_NOT_FOUND);
    expect_refusal(reloc, PCSLOT_ERR_NOT_FOUND);

    /* The last frame that the walk meets is the one that cannot be written. */
    pcslot_iter iter;
    const pcslot_frame *frame = NULL;
    CHECK_OK(pcslot_iter_init(&iter, NULL));
    for (int i = 0; i < 6; i++)
        frame = next_generated(&iter);
    toy_hook(frame->slot);
    uintptr_t address = 0;
    CHECK_STATUS(pcslot_relocate(NULL, by_distance, (void *)4096, &address),
                 PCSLOT_ERR_UNKNOWN_TRAMPOLINE);
    cr_assert_eq(address, stripped(*frame->slot));
    toy_add_resolver();
    toy.answer = PCSLOT_MINE_READ_ONLY;
    expect_refusal(begin_with_own_stack(by_distance, (void *)4096), PCSLOT_ERR_READ_ONLY);
    CHECK_OK(pcslot_relocate(NULL, by_distance, NULL, NULL)); /* no obstacle if nothing moves */

    toy.answer = PCSLOT_MINE;
    reloc = begin_with_own_stack(by_distance, (void *)4096);
    CHECK_OK(pcslot_reloc_prepare(reloc));
    pcslot_reloc_abort(reloc);
    CHECK_OK(pcslot_code_remove(add_range(at(4096), 4096, NULL))); /* nothing is left reserved */
    return 0;
}

Test(relocate, a_failure_or_an_abort_writes_nothing)
{
    cr_assert_eq(call_through(6, refuse), 6);
    cr_assert_eq(toy.fired, 1);
}

Test(relocate, a_prepared_transaction_holds_its_objects_and_destinations)
{
    pcslot_code code = add_range(at(0), 16, NULL);
    pcslot_code other = add_range(at(100), 16, NULL);
    pcslot_code_info info = code_at(at(4100), 8, NULL);
    pcslot_reloc *reloc;
    CHECK_OK(pcslot_reloc_begin(&reloc));
    CHECK_OK(pcslot_reloc_move(reloc, code, at(4096)));
    CHECK_STATUS(pcslot_reloc_commit(reloc), PCSLOT_ERR_STATE);
    CHECK_OK(pcslot_reloc_prepare(reloc));
    CHECK_STATUS(pcslot_reloc_move(reloc, other, at(200)), PCSLOT_ERR_STATE);
    CHECK_STATUS(pcslot_code_add(&info, NULL), PCSLOT_ERR_OVERLAP);
    CHECK_STATUS(pcslot_code_move(other, at(4090)), PCSLOT_ERR_OVERLAP);
    CHECK_STATUS(pcslot_code_move(other, at(0)), PCSLOT_ERR_OVERLAP);
    CHECK_STATUS(pcslot_code_remove(code), PCSLOT_ERR_BUSY);
    CHECK_OK(pcslot_reloc_commit(reloc));
    CHECK_OK(pcslot_code_move(other, at(0)));
    cr_assert_eq(info_of(code).start, at(4096));
}

static void count_return(pcslot_return *ret, void *count)
{
    (void)ret;
    ++*(int *)count;
}

static int returns;

static long hook_between_prepare_and_commit(void *unused)
{
    (void)unused;
    pcslot_iter iter;
    pcslot_reloc *reloc = begin_with_own_stack(by_distance, (void *)4096);
    CHECK_OK(pcslot_reloc_prepare(reloc));
    toy_add_resolver();
    CHECK_OK(pcslot_iter_init(&iter, NULL));
    toy_hook(next_generated(&iter)->slot);
    CHECK_OK(pcslot_hook_return(next_generated(&iter)->slot, count_return, &returns));
    CHECK_OK(pcslot_reloc_commit(reloc));
    move_all_bytes(4096);
    cr_assert_eq(toy.snapshot, toy.stash);
    return 0;
}

Test(relocate, the_commit_finds_hooks_that_came_after_prepare)
{
    cr_assert_eq(call_through(3, hook_between_prepare_and_commit), 3);
    cr_assert(toy.fired == 1 && returns == 1);
}

static ucontext_t fiber, home, thread_context;
static pthread_barrier_t barrier;
static long fiber_result;

static long park_fiber(void *unused)
{
    (void)unused;
    return swapcontext(&fiber, &home);
}

static void fiber_main(void)
{
    fiber_result = call_through(4, park_fiber);
}

static long park_thread(void *unused)
{
    (void)unused;
    getcontext(&thread_context);
    pthread_barrier_wait(&barrier);
    pthread_barrier_wait(&barrier);
    return 0;
}

static void *thread_main(void *unused)
{
    (void)unused;
    return (void *)call_through(5, park_thread);
}

static pthread_t thread;

static long move_under_three_stacks(void *unused)
{
    (void)unused;
    pcslot_iter iter;
    pcslot_walk_options options = {.size = sizeof options, .flags = PCSLOT_WALK_AT_CALL};
    pcslot_reloc *reloc = begin_with_own_stack(NULL, NULL);
    CHECK_OK(pcslot_iter_init_context(&iter, &fiber, &options));
    CHECK_OK(pcslot_reloc_add_stack(reloc, &iter, NULL, NULL));
    options.thread = (pcslot_thread)thread;
    CHECK_OK(pcslot_iter_init_context(&iter, &thread_context, &options));
    CHECK_OK(pcslot_reloc_add_stack(reloc, &iter, NULL, NULL));
    declare_all(reloc, 4096);
    CHECK_OK(pcslot_reloc_prepare(reloc));
    CHECK_OK(pcslot_reloc_commit(reloc));
    move_all_bytes(4096);
    return 0;
}

Test(relocate, one_transaction_covers_a_fiber_a_thread_and_the_caller)
{
    static char stack[1 << 17];
    getcontext(&fiber);
    fiber.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    fiber.uc_link = &home;
    makecontext(&fiber, fiber_main, 0);
    swapcontext(&home, &fiber);
    pthread_barrier_init(&barrier, NULL, 2);
    pthread_create(&thread, NULL, thread_main, NULL);
    pthread_barrier_wait(&barrier);

    cr_assert_eq(call_through(6, move_under_three_stacks), 6);
    void *thread_result;
    pthread_barrier_wait(&barrier);
    pthread_join(thread, &thread_result);
    swapcontext(&home, &fiber);
    cr_assert(fiber_result == 4 && thread_result == (void *)5);
}

static long move_with_words(void *code)
{
    uintptr_t outside = at(5), empty = 0;
    pcslot_reloc *reloc = begin_with_own_stack(by_distance, (void *)4096);
    for (int twice = 0; twice < 2; twice++)
        CHECK_OK(pcslot_reloc_add_word(reloc, &outside, *(pcslot_code *)code));
    CHECK_OK(pcslot_reloc_add_word(reloc, &empty, *(pcslot_code *)code));
    CHECK_OK(pcslot_reloc_prepare(reloc));
    CHECK_OK(pcslot_reloc_commit(reloc));
    move_bytes(at(0), at(4096), handler_body.size);
    cr_assert(outside == at(4096 + 5) && empty == 0);
    pcslot_iter iter;
    CHECK_OK(pcslot_iter_init(&iter, NULL));
    cr_assert_eq(*(uintptr_t *)next_generated(&iter)->sp, 0);
    return 41;
}

Test(relocate, declared_words_move_with_their_code)
{
    static const int32_t words[] = {-24, -32, -24};
    pcslot_layout_desc desc = {.size = sizeof desc, .code_words = words, .code_word_count = 3};
    pcslot_layout *layout;
    CHECK_OK(pcslot_layout_create(&desc, &layout));
    pcslot_code code = install(&handler_body, 0, layout);
    cr_assert_eq(run(code, move_with_words, &code), 42);
}

static uintptr_t mapped_start;

static int own_map(uintptr_t address, pcslot_code_info *info, void *data)
{
    (void)data;
    *info = code_at(mapped_start, chain_body.size, NULL);
    return address - mapped_start < chain_body.size;
}

static long move_mapped(void *unused)
{
    (void)unused;
    CHECK_OK(pcslot_relocate(NULL, by_distance, (void *)4096, NULL));
    move_bytes(at(0), mapped_start = at(4096), chain_body.size);
    return 41;
}

Test(relocate, objects_from_a_code_map)
{
    CHECK_OK(pcslot_code_map_add(own_map, NULL, NULL));
    cr_assert_eq(emit(&chain_body, mapped_start = at(0))(move_mapped, NULL), 42);
}

static int moves;

static bool move_at_each_instruction(ucontext_t *context)
{
    (void)context;
    uintptr_t old = info_of(codes[0]).start;
    CHECK_OK(pcslot_relocate(NULL, by_distance, (void *)64, NULL));
    if (info_of(codes[0]).start != old) {
        move_bytes(old, old + 64, fixed_body.size);
        moves++;
    }
    return true;
}

static long forty_one(void *unused)
{
    (void)unused;
    return 41;
}

Test(relocate, an_interrupted_pc_moves_too)
{
    codes[0] = install(&fixed_body, 0, fixed_layout());
    body_fn body = (body_fn)at(0);
    step_with(move_at_each_instruction);
    START_STEPPING();
    long result = body(forty_one, NULL);
    STOP_STEPPING();
    cr_assert(result == 42 && moves >= 12, "%d", moves);
}

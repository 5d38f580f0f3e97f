/* Walks through generated frames, for each way of describing them. */
#include "functions.h"
#include "jit.h"
#include "step.h"

#include <criterion/criterion.h>
#include <setjmp.h>

static void expect_caller(pcslot_iter *iter)
{
    const pcslot_frame *frame;
    CHECK_OK(pcslot_iter_next(iter, &frame));
    CHECK(frame->kind == PCSLOT_FRAME_NATIVE && frame->pc == (uintptr_t)after_body);
    CHECK(*pcslot_frame_register(frame, KEPT_REGISTER) == 0x1234);
    CHECK_STATUS(finish(iter), PCSLOT_END);
}

static long expect_body(void *body)
{
    pcslot_iter iter;
    void *pcs[3];
    CHECK_OK(pcslot_iter_init(&iter, NULL));
    const pcslot_frame *frame = next_generated(&iter);
    cr_assert(frame->kind == PCSLOT_FRAME_GENERATED && frame->slot == OWN_SLOT());
    cr_assert_eq(frame->pc, frame->code->start + ((const struct body *)body)->return_offset);
    cr_assert_str_eq(frame->code->name, "body");
    cr_assert(pcslot_backtrace(pcs, 3) == 3 && (uintptr_t)pcs[1] == frame->pc &&
              pcs[2] == after_body);
    expect_caller(&iter);
    return 41;
}

static int steps_inside;
static pcslot_status stepping_status;

static NOINLINE bool walk_at_each_instruction(ucontext_t *context)
{
    if ((uintptr_t)pc_of(context) - at(0) >= ARENA_SIZE)
        return true;
    steps_inside++;
    void *pcs[STEPPER_FRAMES + 2];
    CHECK(pcslot_backtrace(pcs, COUNT(pcs)) == COUNT(pcs));
    CHECK(pcs[STEPPER_FRAMES] == pc_of(context) && pcs[STEPPER_FRAMES + 1] == after_body);
    pcslot_iter iter;
    const pcslot_frame *frame;
    CHECK_OK(pcslot_iter_init_context(&iter, context, NULL));
    CHECK_STATUS(pcslot_iter_next(&iter, &frame), stepping_status);
    if (stepping_status == PCSLOT_OK)
        expect_caller(&iter);
    return true;
}

static long nothing(void *data)
{
    return (long)data;
}

static void step_through(pcslot_code code, int instructions, pcslot_status expected)
{
    uintptr_t start = info_of(code).start;
    stepping_status = expected;
    steps_inside = 0;
    step_with(walk_at_each_instruction);
    START_STEPPING();
    call_body(nothing, NULL, start);
    STOP_STEPPING();
    cr_assert_eq(steps_inside, instructions);
}

static pcslot_code try_layout(const struct body *body, pcslot_layout *layout)
{
    pcslot_code code = install(body, 0, layout);
    pcslot_layout_release(layout); /* the object keeps it */
    cr_assert_eq(call_body(expect_body, (void *)body, at(0)), 42);
    move_bytes(at(0), at(4096), body->size);
    CHECK_OK(pcslot_code_move(code, at(4096)));
    cr_assert_eq(call_body(expect_body, (void *)body, at(4096)), 42);
    return code;
}

Test(generated, a_plain_chain_is_precise_at_calls_only)
{
    step_through(try_layout(&chain_body, NULL), 8, PCSLOT_ERR_NOT_AT_CALL);
}

Test(generated, a_chain_with_edges)
{
    pcslot_layout_desc desc = {.size = sizeof desc,
                               .flags = PCSLOT_LAYOUT_INTERRUPTIBLE,
                               .edges = chain_edges,
                               .edge_count = COUNT(chain_edges)};
    pcslot_layout *layout;
    CHECK_OK(pcslot_layout_create(&desc, &layout));
    step_through(try_layout(&chain_body, layout), 8, PCSLOT_OK);
}

Test(generated, a_fixed_size)
{
    step_through(try_layout(&fixed_body, fixed_layout()), 10, PCSLOT_OK);
}

Test(generated, an_eh_frame_blob)
{
    pcslot_layout *layout;
    CHECK_OK(eh_frame_layout(fixed_eh_frame, sizeof fixed_eh_frame, &layout));
    step_through(try_layout(&fixed_body, layout), 10, PCSLOT_OK);
}

static pcslot_status step_fixed(const pcslot_frame *frame, pcslot_step *step, void *status)
{
    CHECK(step->saved[OTHER_KEPT_REGISTER] != NULL);
    step_fixed_body(frame, step);
    return *(pcslot_status *)status;
}

static long status_of_walk(void *unused)
{
    (void)unused;
    pcslot_iter iter;
    CHECK_OK(pcslot_iter_init(&iter, NULL));
    return finish(&iter) - 1;
}

Test(generated, a_step_callback)
{
    pcslot_status status = PCSLOT_OK;
    pcslot_layout_desc desc = {.size = sizeof desc,
                               .kind = PCSLOT_LAYOUT_CALLBACK,
                               .step = step_fixed,
                               .step_data = &status};
    pcslot_layout *layout;
    CHECK_OK(pcslot_layout_create(&desc, &layout));
    pcslot_code code = try_layout(&fixed_body, layout);
    step_through(code, 10, PCSLOT_OK);
    status = PCSLOT_ERR_BUSY;
    cr_assert_eq(run(code, status_of_walk, NULL), PCSLOT_ERR_BUSY);
    CHECK_STATUS(pcslot_code_publish(code), PCSLOT_ERR_UNSUPPORTED);
}

static int own_map(uintptr_t address, pcslot_code_info *info, void *layout)
{
    *info = code_at(at(0), fixed_body.size, layout);
    return address - at(0) < fixed_body.size;
}

Test(generated, a_code_map_instead_of_the_registry)
{
    pcslot_code_map_id id;
    pcslot_code_info info = {.size = sizeof info};
    body_fn body = emit(&fixed_body, at(0));
    CHECK_OK(pcslot_code_map_add(own_map, fixed_layout(), &id));
    cr_assert_eq(call_body(expect_body, (void *)&fixed_body, at(0)), 42);
    CHECK_OK(pcslot_code_find(at(5), &info));
    cr_assert(info.start == at(0) && !info.handle);
    CHECK_OK(pcslot_code_map_remove(id));
    cr_assert_eq(body(status_of_walk, NULL), PCSLOT_ERR_UNKNOWN_CODE);
}

static jmp_buf way_out;

static long expect_owner(void *code)
{
    pcslot_iter iter;
    CHECK_OK(pcslot_iter_init(&iter, NULL));
    cr_assert_eq(next_generated(&iter)->code->handle, *(pcslot_code *)code);
    expect_caller(&iter);
    longjmp(way_out, 1);
}

Test(generated, a_return_address_just_past_the_end_belongs_to_the_object)
{
    emit(&chain_body, at(0));
    pcslot_code code = add_range(at(0), chain_body.return_offset, NULL);
    add_range(at(chain_body.return_offset), 10, fixed_layout());
    if (!setjmp(way_out))
        call_body(expect_owner, &code, at(0));
}

static long kind_of_caller(void *unused)
{
    (void)unused;
    pcslot_iter iter;
    const pcslot_frame *frame;
    CHECK_OK(pcslot_iter_init(&iter, NULL));
    CHECK_OK(pcslot_iter_next(&iter, &frame));
    CHECK_OK(pcslot_iter_next(&iter, &frame));
    return frame->kind;
}

static long count_frames(void *unused)
{
    (void)unused;
    void *pcs[32];
    return pcslot_backtrace(pcs, 32);
}

Test(generated, code_linked_into_a_module_can_be_registered_after_it_was_walked)
{
    pcslot_layout_desc desc = {
        .size = sizeof desc, .kind = PCSLOT_LAYOUT_FIXED_SIZE, .frame_size = 16};
    pcslot_layout *layout;
    CHECK_OK(pcslot_layout_create(&desc, &layout));
    cr_assert_eq(call_body(NULL, NULL, (uintptr_t)kind_of_caller), PCSLOT_FRAME_NATIVE);
    for (int warm = 0; warm < 2; warm++)
        cr_assert_gt(call_body(NULL, NULL, (uintptr_t)count_frames), 3);
    size_t length = (size_t)(after_body - (const char *)call_body) + CODE_ALIGNMENT;
    /* A layout that ends the stack shows whether a backtrace still goes by the native rule. */
    pcslot_status end = PCSLOT_END;
    pcslot_layout_desc last = {
        .size = sizeof last, .kind = PCSLOT_LAYOUT_CALLBACK, .step = step_fixed, .step_data = &end};
    pcslot_layout *ending;
    CHECK_OK(pcslot_layout_create(&last, &ending));
    pcslot_code code = add_range((uintptr_t)call_body, length, ending);
    cr_assert_eq(call_body(NULL, NULL, (uintptr_t)count_frames), 2);
    CHECK_OK(pcslot_code_remove(code));
    code = add_range((uintptr_t)call_body, length, layout);
    cr_assert_eq(call_body(NULL, NULL, (uintptr_t)kind_of_caller), PCSLOT_FRAME_GENERATED);
    CHECK_OK(pcslot_code_remove(code));
    cr_assert_eq(call_body(NULL, NULL, (uintptr_t)kind_of_caller), PCSLOT_FRAME_NATIVE);
}

Test(generated, bad_layouts_are_refused)
{
    static const pcslot_saved_register result = {PCSLOT_RESULT_REGISTER, -24},
                                       on_slot = {KEPT_REGISTER, -8}, on_fp = {KEPT_REGISTER, -16};
    static const pcslot_edge unordered[] = {{4, 8, 8, 0}, {0, 2, 8, 0}};
    static const int32_t odd = -20, below = -24;
    pcslot_layout_desc bad[] = {
        {.kind = (pcslot_layout_kind)9},
        {.flags = 0x100},
        {.frame_size = 16},
        {.kind = PCSLOT_LAYOUT_FIXED_SIZE},
        {.kind = PCSLOT_LAYOUT_FIXED_SIZE, .frame_size = 12},
        {.kind = PCSLOT_LAYOUT_FIXED_SIZE,
         .frame_size = 16,
         .code_words = &below,
         .code_word_count = 1},
        {.kind = PCSLOT_LAYOUT_CALLBACK},
        {.kind = PCSLOT_LAYOUT_EH_FRAME},
        {.saved = &result, .saved_count = 1},
        {.saved = &on_slot, .saved_count = 1},
        {.saved = &on_fp, .saved_count = 1},
        {.saved_count = 1},
        {.edges = unordered, .edge_count = 2},
        {.code_words = &odd, .code_word_count = 1},
    };
    pcslot_layout *layout = NULL;
    for (size_t i = 0; i < COUNT(bad); i++) {
        bad[i].size = sizeof bad[i];
        cr_assert_eq(pcslot_layout_create(&bad[i], &layout), PCSLOT_ERR_INVALID, "case %zu", i);
    }
    for (size_t size = 1; size < sizeof fixed_eh_frame - 4; size++)
        CHECK_STATUS(eh_frame_layout(fixed_eh_frame, size, &layout), PCSLOT_ERR_BAD_UNWIND_INFO);
    cr_assert_null(layout);
}

/* Entry and exit records. The stack is: enter, body, helper, native code, enter, body, helper. */
#include "functions.h"
#include "jit.h"
#include "tracer.h"

#include <criterion/criterion.h>

static pcslot_transition *head;
static pcslot_code body;
static body_fn native_code;
static callee_fn at_the_top;
static long helper(void *depth);

static NOINLINE long enter(void *depth)
{
    pcslot_transition record;
    pcslot_transition_enter(&head, &record);
    long result = run(body, helper, depth);
    pcslot_transition_pop(&head, &record);
    return result;
}

static NOINLINE long helper(void *depth)
{
    pcslot_transition record;
    pcslot_transition_exit(&head, &record, __builtin_frame_address(0));
    long result = depth ? native_code(enter, NULL) : at_the_top(OWN_SLOT());
    pcslot_transition_pop(&head, &record);
    return result;
}

static long with_unwind_info(callee_fn callee, void *data)
{
    long result = callee(data);
    NO_TAIL_CALL();
    return result;
}

/* One letter a frame: Native, Generated, Entry, eXit, or x for an exit that was jumped to. */
static char kinds[64];
static pcslot_status ending;
static uint32_t flags;

static long describe(void *slot)
{
    (void)slot;
    pcslot_walk_options options = {.size = sizeof options, .flags = flags, .transitions = head};
    pcslot_iter iter;
    const pcslot_frame *frame;
    size_t n = 0;
    CHECK_OK(pcslot_iter_init(&iter, &options));
    while ((ending = pcslot_iter_next(&iter, &frame)) == PCSLOT_OK) {
        kinds[n++] = "NGEXSx"[frame->flags & PCSLOT_FRAME_AFTER_GAP ? 5 : frame->kind];
        CHECK(!frame->code || frame->pc == frame->code->start + chain_body.return_offset);
    }
    kinds[n] = '\0';
    return 0;
}

static void expect(body_fn between, callee_fn top, uint32_t walk_flags, const char *start,
                   pcslot_status status)
{
    body = body ? body : install(&chain_body, 0, NULL);
    native_code = between;
    at_the_top = top;
    flags = walk_flags;
    cr_assert_eq(enter(&body), 2);
    cr_assert_null(head);
    cr_assert_eq(ending, status, "%s after %s", pcslot_status_name(ending), kinds);
    size_t length = strlen(start);
    cr_assert(strncmp(kinds, start, length) == 0, "%s, not %s", kinds, start);
    cr_assert_eq(strspn(kinds + length, walk_flags ? "" : "N"), strlen(kinds + length), "%s",
                 kinds);
}

Test(transitions, a_full_walk_marks_entries_and_exits)
{
    expect(with_unwind_info, describe, 0, "NXGENXGEN", PCSLOT_END);
}

Test(transitions, a_full_walk_jumps_over_code_without_unwind_information)
{
    expect(without_unwind_info, describe, 0, "NXGENxGEN", PCSLOT_END);
}

Test(transitions, a_managed_walk_visits_no_native_frame)
{
    expect(with_unwind_info, describe, PCSLOT_WALK_MANAGED_ONLY, "xGExGE", PCSLOT_END);
    expect(without_unwind_info, describe, PCSLOT_WALK_MANAGED_ONLY, "xGExGE", PCSLOT_END);
}

static long hook_and_describe(void *slot)
{
    toy_hook(slot);
    return describe(slot);
}

Test(transitions, an_unknown_trampoline_in_managed_code_is_not_jumped_over)
{
    expect(with_unwind_info, hook_and_describe, PCSLOT_WALK_MANAGED_ONLY, "x",
           PCSLOT_ERR_UNKNOWN_TRAMPOLINE);
    toy_add_resolver();
    expect(with_unwind_info, hook_and_describe, PCSLOT_WALK_MANAGED_ONLY, "xGExGE", PCSLOT_END);
}

static long hooked_native_code(callee_fn callee, void *data)
{
    toy_hook(OWN_SLOT());
    long result = callee(data);
    NO_TAIL_CALL();
    return result;
}

Test(transitions, an_unknown_trampoline_in_native_code_stops_a_full_walk_only)
{
    expect(hooked_native_code, describe, 0, "NXGEN", PCSLOT_ERR_UNKNOWN_TRAMPOLINE);
    expect(hooked_native_code, describe, PCSLOT_WALK_MANAGED_ONLY, "xGExGE", PCSLOT_END);
}

static long without_records(void *slot)
{
    pcslot_transition *saved = head;
    head = NULL;
    describe(slot);
    head = saved;
    return 0;
}

Test(transitions, without_records_a_managed_walk_filters_and_cannot_jump)
{
    expect(with_unwind_info, without_records, PCSLOT_WALK_MANAGED_ONLY, "GG", PCSLOT_END);
    expect(without_unwind_info, without_records, PCSLOT_WALK_MANAGED_ONLY, "G",
           PCSLOT_ERR_NO_UNWIND_INFO);
}

/* A collection inside a return callback moves the code that the frame is about to go back to. */
#include "generated.h"
#include "tickets.h"

static struct ticket tickets[3];
static int position;
static uintptr_t original_pc;

static uintptr_t next_place(const pcslot_frame *frame, void *data)
{
    (void)data;
    CHECK(frame->pc == place(position) + AFTER_CALL);
    return place((position + 1) % PLACES);
}

static void collect(pcslot_return *ret, void *data)
{
    CHECK(ret->caller == place(position) + AFTER_CALL);
    CHECK_OK(pcslot_relocate(NULL, next_place, NULL, NULL));
    position = (position + 1) % PLACES;
    punch(ret, data);
}

static NOINLINE void hooked_once(void)
{
    hook_with(OWN_SLOT(), collect, tickets);
    NO_TAIL_CALL();
}

static NOINLINE void hooked_thrice(void)
{
    for (int i = 0; i < 3; i++)
        hook_with(OWN_SLOT(), collect, &tickets[i]);
    CHECK_OK(pcslot_unhook_slot(OWN_SLOT(), collect));
    for (int i = 0; i < 3; i++)
        hook_with(OWN_SLOT(), collect, &tickets[i]);
    NO_TAIL_CALL();
}

static NOINLINE void redirected(void)
{
    pcslot_iter iter;
    hook_with(OWN_SLOT(), collect, &tickets[0]);
    CHECK_OK(pcslot_iter_init(&iter, NULL));
    CHECK_OK(
        pcslot_frame_redirect(first_generated(&iter), place(position) + OTHER_EXIT, &original_pc));
    hook_with(OWN_SLOT(), collect, &tickets[1]);
    NO_TAIL_CALL();
}

static void test(void)
{
    int result = run_at(position, hooked_once);
    CHECK(result == position && REPORTED(tickets[0], PCSLOT_RETURNED));
    result = run_at(position, hooked_thrice);
    CHECK(result == position && all_reported(tickets, 3, PCSLOT_RETURNED));
    result = run_at(position, redirected);
    CHECK(result == position + BY_OTHER_EXIT && all_reported(tickets, 2, PCSLOT_RETURNED));
    CHECK(original_pc == place(position) + AFTER_CALL);
}

int main(void)
{
    watch_pages();
    generate();
    add_code(0);
    steadily(test);
    puts("ok");
}

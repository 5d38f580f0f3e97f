/* What a signal handler or another tracer can do while an unwinder lands at a hooked slot. */
#include "step.h"
#include "tickets.h"

#include <setjmp.h>
#include <unwind.h>

extern const unsigned char pcs_landing_pad[], pcs_hook_personality[];

static struct ticket tickets[2], added;
static uintptr_t *slot;
static jmp_buf landing;
static int interventions;
static size_t pad_offset;

static _Unwind_Reason_Code stop(int version, _Unwind_Action actions, _Unwind_Exception_Class kind,
                                struct _Unwind_Exception *exception,
                                struct _Unwind_Context *context, void *data)
{
    (void)version, (void)kind, (void)exception, (void)context, (void)data;
    if (actions & _UA_END_OF_STACK)
        longjmp(landing, 1);
    return _URC_NO_REASON;
}

static NOINLINE void unwind(void)
{
    static struct _Unwind_Exception exception;
    slot = OWN_SLOT();
    HOOK(&tickets[0]);
    HOOK(&tickets[1]);
    START_STEPPING();
    _Unwind_ForcedUnwind(&exception, stop, NULL);
    abort();
}

static bool hook_at_pad(ucontext_t *context)
{
    if (pc_of(context) != pcs_landing_pad + pad_offset)
        return true;
    pcslot_iter iter;
    const pcslot_frame *frame;
    pcslot_hook hook = {.size = sizeof hook, .on_return = punch, .data = &added};
    CHECK_OK(pcslot_iter_init_context(&iter, context, NULL));
    /* With a link register, the pad has no slot yet. */
    CHECK_STATUS(pcslot_iter_next(&iter, &frame), HAS_LINK_REGISTER ? PCSLOT_ERR_BUSY : PCSLOT_OK);
    CHECK(HAS_LINK_REGISTER || pcslot_hook_frame(frame, &hook) == PCSLOT_ERR_BUSY);
    CHECK(pcslot_iter_next(&iter, &frame) < 0);
    interventions++;
    return false;
}

static bool unhook_in_personality(ucontext_t *context)
{
    if (pc_of(context) != pcs_hook_personality)
        return true;
    pcslot_iter iter;
    CHECK_OK(pcslot_iter_init_context(&iter, context, NULL));
    CHECK_OK(pcslot_unhook_stack(&iter, NULL));
    interventions++;
    return false;
}

static pcslot_answer refuse(const pcslot_query *query, uintptr_t **stash, void *data)
{
    (void)stash, (void)data;
    return query->slot == slot ? PCSLOT_MINE_UNREACHABLE : PCSLOT_NOT_MINE;
}

static bool add_refusing_resolver(ucontext_t *context)
{
    (void)context;
    pcslot_resolver resolver = {.size = sizeof resolver, .name = "refusing", .resolve = refuse};
    CHECK_OK(pcslot_resolver_add(&resolver, NULL));
    interventions++;
    return false;
}

static NOINLINE void run(bool (*step)(ucontext_t *context), pcslot_return_reason reason)
{
    interventions = 0;
    step_with(step);
    if (!setjmp(landing))
        unwind();
    CHECK(interventions == 1 && all_reported(tickets, 2, reason) && !added.reports);
}

int main(void)
{
    run(hook_at_pad, PCSLOT_UNWOUND);
    pad_offset = 4; /* past the instruction that allows a branch there */
    run(hook_at_pad, PCSLOT_UNWOUND);
    run(unhook_in_personality, PCSLOT_UNHOOKED);
    run(add_refusing_resolver, PCSLOT_UNWOUND);
    puts("ok");
}

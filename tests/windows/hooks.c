/* The trampoline keeps every register and both error codes, also when each of its instructions is
 * interrupted. Delivering the interruption overwrites what is below sp. */
#include "portable/reports.h"
#include "stepping.h"

#include <errno.h>

struct registers {
    uint64_t vectors[16][2];
    uint64_t general[15];
    uint64_t carry;
} given, found;

/* call_and_store does not keep the callee-saved vector registers. */
int call_and_store(void (*prepare)(uintptr_t *slot));
extern const char other_way[];
#define LOSE_VECTORS()                                                                         \
    __asm__ volatile("" ::                                                                     \
                         : "xmm6", "xmm7", "xmm8", "xmm9", "xmm10", "xmm11", "xmm12", "xmm13", \
                           "xmm14", "xmm15", "memory")

static pcslot_hook hook = {.size = sizeof hook};
static uintptr_t *hooked_slot;
static uintptr_t caller;
static uintptr_t original;
static bool redirects;

static void spoil_general(pcslot_return *ret, void *data)
{
    (void)data;
    reports[ret->reason]++;
    __asm__ volatile("movl $77, %%gs:0x68\n" /* SetLastError */
                     ".irp r, rax, rcx, rdx, r8, r9, r10, r11\n xor %%\\r, %%\\r\n.endr" ::
                         : "rax", "rcx", "rdx", "r8", "r9", "r10", "r11", "cc");
}

static void spoil_all(pcslot_return *ret, void *data)
{
    spoil_general(ret, data);
    errno = EDOM;
    __asm__ volatile(".irp n, 0, 1, 2, 3, 4, 5\n xorps %%xmm\\n, %%xmm\\n\n.endr" ::
                         : "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5");
}

static void redirect(pcslot_iter *iter, void *slot)
{
    const pcslot_frame *frame;
    do
        CHECK_OK(pcslot_iter_next(iter, &frame));
    while (frame->slot != slot);
    CHECK_OK(pcslot_frame_redirect(frame, (uintptr_t)other_way, &original));
}

static void prepare(uintptr_t *slot)
{
    caller = *slot;
    if (redirects)
        CHECK_OK(pcslot_walk_here(NULL, redirect, slot));
    CHECK_OK(pcslot_hook_slot(slot, &hook));
    hooked_slot = slot;
    errno = ERANGE;
    SetLastError(1234);
}

static NOINLINE void call_hooked(void)
{
    memset(&found, 0, sizeof found);
    original = 0;
    int way = call_and_store(prepare);
    hooked_slot = NULL;
    LOSE_VECTORS();
    CHECK(GetLastError() == 1234 && errno == ERANGE);
    CHECK(way == 1 + redirects && original == (redirects ? caller : 0));
    /* By default, only the vector registers that can hold results are kept. */
    if (!hook.flags)
        memcpy(found.vectors[4], given.vectors[4], 2 * sizeof *found.vectors);
    CHECK(memcmp(&found, &given, sizeof found) == 0);
}

static unsigned steps, step_to_unhook;

static void look(CONTEXT *context)
{
    if (!hooked_slot || context->Rsp > (uintptr_t)(hooked_slot + 1))
        return;
    DWORD error = GetLastError();
    pcslot_iter iter;
    const pcslot_frame *frame;
    pcslot_status status;
    bool seen = false;
    CHECK_OK(pcslot_iter_init_context(&iter, context, NULL));
    while ((status = pcslot_iter_next(&iter, &frame)) == PCSLOT_OK)
        seen = seen || (frame->slot == hooked_slot && frame->pc == caller);
    CHECK_STATUS(status, PCSLOT_END);
    bool returned =
        context->Rsp == (uintptr_t)(hooked_slot + 1) && !pcslot_is_trampoline(context->Rip);
    CHECK(seen != returned);
    if (returned)
        hooked_slot = NULL;
    if (steps++ == step_to_unhook) {
        CHECK_OK(pcslot_iter_init_context(&iter, context, NULL));
        status = pcslot_unhook_stack(&iter, NULL);
        CHECK(status == PCSLOT_OK || status == PCSLOT_ERR_BUSY);
    }
    CHECK(GetLastError() == error);
}

static void test_registers(uint32_t flags)
{
    hook.flags = flags;
    hook.on_return = flags & PCSLOT_HOOK_GENERAL_ONLY ? spoil_general : spoil_all;
    call_hooked();
    CHECK(reported(PCSLOT_RETURNED, 1));
    step_to_unhook = UINT_MAX;
    steps = 0;
    step_through(call_hooked, look);
    CHECK(reported(PCSLOT_RETURNED, 1) && steps > 80);
}

static void test_unhooking(void)
{
    int unhooked = 0;
    unsigned count = steps;
    for (step_to_unhook = 0; step_to_unhook < count; step_to_unhook++) {
        steps = 0;
        step_through(call_hooked, look);
        unhooked += reports[PCSLOT_UNHOOKED];
        CHECK(reported(reports[PCSLOT_UNHOOKED] ? PCSLOT_UNHOOKED : PCSLOT_RETURNED, 1));
    }
    CHECK(unhooked > 40 && unhooked < (int)count);
}

static void replace_results(pcslot_return *ret, void *data)
{
    (void)data;
    CHECK(!pcslot_return_register(ret, PCSLOT_X86_64_RSI) && !pcslot_return_vector(ret, 4));
    CHECK(*pcslot_return_register(ret, PCSLOT_X86_64_R11) == given.general[10]);
    given.general[0] = ++*pcslot_return_register(ret, PCSLOT_X86_64_RAX);
    given.vectors[3][1] = ++((uint64_t *)pcslot_return_vector(ret, 3))[1];
}

int main(void)
{
    for (size_t i = 0; i < sizeof given; i++)
        ((unsigned char *)&given)[i] = (unsigned char)(i * 37 + i / 256);
    given.carry = 1;
    for (int round = 0; round < 2; round++) {
        redirects = round;
        test_registers(0);
        test_registers(PCSLOT_HOOK_KEEP_ALL);
        test_registers(PCSLOT_HOOK_GENERAL_ONLY);
    }
    redirects = false;
    test_registers(PCSLOT_HOOK_GENERAL_ONLY);
    test_unhooking();
    hook = (pcslot_hook){.size = sizeof hook, .on_return = replace_results};
    call_hooked();
    return 0;
}

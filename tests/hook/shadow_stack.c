/* With a shadow stack, nothing may change a return address, and walks still work.
 *
 * Few machines have one, so the program is single-stepped and rdssp is answered for it. */
#include "generated.h"
#include "step.h"
#include "tickets.h"

static struct ticket ticket;
static volatile bool active;

static bool emulate(ucontext_t *context)
{
    static const unsigned char names[16] = {REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP,
                                            REG_RSI, REG_RDI, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                            REG_R12, REG_R13, REG_R14, REG_R15};
    const unsigned char *pc = pc_of(context);
    if (pc[0] == 0xf3 && (pc[1] & 0xfe) == 0x48 && pc[2] == 0x0f && pc[3] == 0x1e &&
        (pc[4] & 0xf8) == 0xc8) {
        context->uc_mcontext.gregs[names[(pc[1] & 1) << 3 | (pc[4] & 7)]] = 0x7000;
        context->uc_mcontext.gregs[REG_RIP] += 5;
    }
    return active;
}

static uintptr_t to_second_place(const pcslot_frame *frame, void *data)
{
    (void)frame;
    (void)data;
    return place(1);
}

static NOINLINE void callee(void)
{
    uintptr_t *slot = OWN_SLOT();
    pcslot_hook hook = {.size = sizeof hook, .on_return = punch, .data = &ticket};
    pcslot_iter iter;
    const pcslot_frame *frame;
    HOOK(&ticket); /* the next hook here could take the fast path */
    CHECK_OK(pcslot_unhook_slot(slot, NULL));
    hooked_frames();

    active = true;
    START_STEPPING();
    CHECK_STATUS(pcslot_hook_return(slot, punch, &ticket), PCSLOT_ERR_UNSUPPORTED);
    CHECK_STATUS(pcslot_hook_slot(slot, &hook), PCSLOT_ERR_UNSUPPORTED);
    CHECK_STATUS(pcslot_slot_set(slot, place(1) + AFTER_CALL), PCSLOT_ERR_UNSUPPORTED);
    CHECK_STATUS(pcslot_relocate(NULL, to_second_place, NULL, NULL), PCSLOT_ERR_UNSUPPORTED);
    CHECK_OK(pcslot_iter_init(&iter, NULL));
    CHECK_OK(pcslot_iter_next(&iter, &frame));
    CHECK_STATUS(pcslot_hook_frame(frame, &hook), PCSLOT_ERR_UNSUPPORTED);
    frame = first_generated(&iter);
    CHECK(frame->pc == place(0) + AFTER_CALL && pcslot_resolve(slot) == slot);
    CHECK_STATUS(pcslot_frame_set_pc(frame, place(1) + AFTER_CALL), PCSLOT_ERR_UNSUPPORTED);
    CHECK_STATUS(pcslot_frame_redirect(frame, place(0) + OTHER_EXIT, NULL), PCSLOT_ERR_UNSUPPORTED);
    CHECK(hooked_in(&iter) == 0);
    active = false;
}

int main(void)
{
    generate();
    add_code(0);
    step_with(emulate);
    CHECK(run_at(0, callee) == 0 && REPORTED(ticket, PCSLOT_UNHOOKED));
    puts("ok");
}

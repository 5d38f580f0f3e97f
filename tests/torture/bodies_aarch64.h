// What bodies_aarch64.S asks of its layouts and its collector.
constexpr uint32_t CHAINED_SIGNING = PCSLOT_SIGNED_B, SIZED_SIGNING = PCSLOT_SIGNED_A;
static_assert(PCSLOT_EDGE_SIGNED == 1U << 31);

extern "C" const uint32_t call_next_jump[];

inline void restart_if_need_be(const pcslot_frame *frame)
{
    const uint32_t jump = 0xd61f0200;  // br x16
    const uint32_t store = 0xa9004ff0; // stp x16, x19, [sp]
    const auto *next = reinterpret_cast<const uint32_t *>(frame->pc);
    if (frame->flags & PCSLOT_FRAME_INTERRUPTED && (frame->code || next == call_next_jump) &&
        (*next == jump || *next == store))
        CHECK_OK(pcslot_frame_set_pc(frame, frame->pc - sizeof *next));
}

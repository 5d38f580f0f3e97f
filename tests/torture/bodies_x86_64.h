// What bodies_x86_64.S asks of its layouts and its collector.
constexpr uint32_t CHAINED_SIGNING = 0, SIZED_SIGNING = 0;

inline void restart_if_need_be(const pcslot_frame *)
{
}

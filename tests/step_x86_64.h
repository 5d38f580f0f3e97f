/* Stepping by the trap flag. See step.h. */
static inline void prepare_stepping(void)
{
}

__attribute__((no_instrument_function)) static inline void on_trap(int signal, siginfo_t *info,
                                                                   void *data)
{
    (void)signal, (void)info;
    const uintptr_t trap_flag = 0x100;
    uintptr_t *flags = &context_words(data)[REG_EFL];
    bool again = take_step(data);
    *flags = again ? *flags | trap_flag : *flags & ~trap_flag;
}

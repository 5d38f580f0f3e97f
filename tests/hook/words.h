/* Hooks on words that only stand in for slots, as those of a parked fiber do. */
#ifndef TESTS_HOOK_WORDS_H
#define TESTS_HOOK_WORDS_H

#include "tickets.h"

/* On aarch64 a slot is nothing without its frame, so each word gets one in made-up code. The words
 * hold addresses from WORD_CODE to WORD_CALLEE, where walks end. */
#define WORD_CODE ((uintptr_t)0x1000)
#define WORD_CALLEE ((uintptr_t)0x40000)

static inline pcslot_status step_word(const pcslot_frame *frame, pcslot_step *step, void *unused)
{
    (void)unused;
    step->return_slot = (uintptr_t *)frame->sp;
    step->caller_sp = frame->sp + sizeof(uintptr_t);
    return frame->pc == WORD_CALLEE ? PCSLOT_OK : PCSLOT_END;
}

static inline void give_words_frames(void)
{
    pcslot_layout_desc desc = {
        .size = sizeof desc, .kind = PCSLOT_LAYOUT_CALLBACK, .step = step_word};
    pcslot_layout *layout;
    CHECK_OK(pcslot_layout_create(&desc, &layout));
    pcslot_code_info info = {
        .size = sizeof info, .start = WORD_CODE, .length = WORD_CALLEE, .layout = layout};
    CHECK_OK(pcslot_code_add(&info, NULL));
    pcslot_layout_release(layout);
}

struct word_walk {
    pcslot_registers registers;
    pcslot_iter iter;
};

static inline const pcslot_frame *frame_of_word(struct word_walk *walk, const uintptr_t *word)
{
    const pcslot_walk_options at_call = {.size = sizeof at_call, .flags = PCSLOT_WALK_AT_CALL};
    const pcslot_frame *frame;
    walk->registers = (pcslot_registers){
        .size = sizeof walk->registers, .pc = WORD_CALLEE, .sp = (uintptr_t)word};
    CHECK_OK(pcslot_iter_init_registers(&walk->iter, &walk->registers, &at_call));
    CHECK_OK(pcslot_iter_next(&walk->iter, &frame));
    return frame;
}

static inline void hook_word(uintptr_t *word, struct ticket *ticket)
{
    struct word_walk walk;
    pcslot_hook hook = {.size = sizeof hook, .on_return = punch, .data = ticket};
    ticket->reports = 0;
    CHECK_OK(HAS_LINK_REGISTER ? pcslot_hook_frame(frame_of_word(&walk, word), &hook)
                               : pcslot_hook_slot(word, &hook));
    CHECK(pcslot_is_trampoline(*word));
}

static inline pcslot_status unhook_word(uintptr_t *word)
{
    struct word_walk walk;
    if (!HAS_LINK_REGISTER)
        return pcslot_unhook_slot(word, NULL);
    frame_of_word(&walk, word);
    return pcslot_unhook_stack(&walk.iter, NULL);
}

static inline uintptr_t *resolve_word(uintptr_t *word)
{
    struct word_walk walk;
    if (!HAS_LINK_REGISTER)
        return pcslot_resolve(word);
    const pcslot_frame *frame = frame_of_word(&walk, word);
    return pcslot_iter_next(&walk.iter, &frame) == PCSLOT_OK ? frame->resolved_slot : NULL;
}

/* Also if that is in real code, whose frame is not there to be walked. */
static inline uintptr_t real_address_in(uintptr_t *word)
{
    struct word_walk walk;
    if (!HAS_LINK_REGISTER)
        return *pcslot_resolve(word);
    const pcslot_frame *frame = frame_of_word(&walk, word);
    return pcslot_iter_next(&walk.iter, &frame) == PCSLOT_OK ? frame->pc
                                                             : pcslot_iter_error_pc(&walk.iter);
}

#endif

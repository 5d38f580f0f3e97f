/* Takes one step by rules that come from an input. */
#include "fuzz.h"
#include "hardening/blob.h"

#include <elf.h>

#define OUTERMOST ((uintptr_t)1 << 44)
#define STACK_WORDS 8192
#define MARGIN (STACK_WORDS / 4)

static const unsigned callee_saved[] = {PCSLOT_X86_64_RBX, PCSLOT_X86_64_RBP, PCSLOT_X86_64_R12,
                                        PCSLOT_X86_64_R13, PCSLOT_X86_64_R14, PCSLOT_X86_64_R15};

static pcslot_status end_walk(const pcslot_frame *frame, pcslot_step *step, void *data)
{
    (void)frame, (void)step, (void)data;
    return PCSLOT_END;
}

static pcslot_status add_code(uintptr_t start, size_t length, pcslot_layout_desc desc,
                              pcslot_code *code)
{
    pcslot_layout *layout = NULL;
    desc.size = sizeof desc;
    pcslot_status status = pcslot_layout_create(&desc, &layout);
    pcslot_code_info info = {
        .size = sizeof info, .start = start, .length = length, .layout = layout};
    if (status == PCSLOT_OK)
        REQUIRE_OK(pcslot_code_add(&info, code));
    pcslot_layout_release(layout);
    return status;
}

static uintptr_t *the_stack(void)
{
    static uintptr_t *stack;
    if (!stack) {
        stack = fenced(STACK_WORDS * sizeof *stack);
        for (size_t i = 0; i < STACK_WORDS; i++)
            stack[i] = OUTERMOST + 1;
        REQUIRE_OK(add_code(OUTERMOST, 16,
                            (pcslot_layout_desc){.kind = PCSLOT_LAYOUT_CALLBACK, .step = end_walk},
                            NULL));
        REQUIRE_OK(pcslot_faults_enable());
    }
    return stack;
}

struct step step_from(uintptr_t pc, uint32_t walk_flags)
{
    static pcslot_registers registers; /* so that places in it can be compared */
    uintptr_t *middle = the_stack() + STACK_WORDS / 2;
    registers = (pcslot_registers){.size = sizeof registers,
                                   .pc = pc,
                                   .sp = (uintptr_t)middle,
                                   .fp = (uintptr_t)(middle + 4),
                                   .known = UINT16_MAX};
    for (size_t i = 0; i < 16; i++)
        registers.gpr[i] = (uintptr_t)(middle + 8 + i);
    pcslot_walk_options options = {.size = sizeof options, .flags = walk_flags};
    pcslot_iter iter;
    const pcslot_frame *frame;
    REQUIRE_OK(pcslot_iter_init_registers(&iter, &registers, &options));
    struct step step = {.status = pcslot_iter_next(&iter, &frame)};
    step.unwound = step.status == PCSLOT_OK;
    if (!step.unwound)
        return step;
    step.caller_sp = frame->caller_sp;
    step.return_slot = frame->return_slot;
    step.is_plain = step.caller_sp > registers.sp && step.caller_sp <= (uintptr_t)(middle + MARGIN);
    step.status = pcslot_iter_next(&iter, &frame);
    for (size_t i = 0; step.status == PCSLOT_OK && i < COUNT(callee_saved); i++)
        step.saved[i] = pcslot_frame_register(frame, callee_saved[i]);
    return step;
}

struct module_data {
    Elf64_Nhdr note;
    char owner[4];
    uint64_t build_id;
    uint8_t eh_frame_hdr[4];
    int32_t to_section;
    uint8_t section[];
};

static void require_same(const struct step *a, const struct step *b)
{
    uintptr_t *stack = the_stack();
    /* One way reads the caller's words at once, and the other when they are needed. */
    if ((!a->is_plain && !b->is_plain) || a->status == PCSLOT_ERR_FAULT ||
        b->status == PCSLOT_ERR_FAULT)
        return;
    const struct step *plain = a->is_plain ? a : b;
    if ((uintptr_t)plain->return_slot - (uintptr_t)stack >= STACK_WORDS * sizeof *stack)
        return;
    REQUIRE(a->unwound && b->unwound && a->caller_sp == b->caller_sp &&
            a->return_slot == b->return_slot);
    for (size_t i = 0; a->status == PCSLOT_OK && b->status == PCSLOT_OK && i < COUNT(a->saved);
         i++) {
        uintptr_t *place = a->saved[i] ? a->saved[i] : b->saved[i];
        REQUIRE(a->saved[i] == b->saved[i] || ((!a->saved[i] || !b->saved[i]) &&
                                               (place < stack || place >= stack + STACK_WORDS)));
    }
}

void compare_steps(struct input instructions, size_t offset, uint32_t walk_flags)
{
    struct blob blob = {sizeof plain_cie, module_text(), TEXT_SIZE, instructions.data,
                        instructions.size};
    size_t section_size = BLOB_OVERHEAD + blob.cie_size + blob.size;
    struct module_data *data = calloc(1, sizeof *data + section_size);
    REQUIRE(data);
    /* A header with no table, and a build ID under which the rules are cached. */
    *data = (struct module_data){{4, 8, NT_GNU_BUILD_ID}, "GNU", 1, {1, 0x1b, 0xff, 0xff}, 4};
    for (size_t i = 0; i < instructions.size; i++)
        data->build_id =
            (data->build_id ^ data->build_id >> 29 ^ instructions.data[i]) * 0x9e3779b97f4a7c15u +
            1;
    write_blob(data->section, blob);
    uintptr_t pc = module_text() + CALL_SIZE + offset * CALL_SIZE;

    load_module((struct input){(uint8_t *)data, sizeof *data + section_size},
                (struct module_parts){.notes_size = offsetof(struct module_data, eh_frame_hdr),
                                      .eh_frame_hdr = offsetof(struct module_data, eh_frame_hdr)});
    struct step native = step_from(pc, walk_flags);
    struct step cached = step_from(pc, walk_flags);
    unload_module();
    REQUIRE(native.status == cached.status);
    require_same(&native, &cached);

    pcslot_code code;
    pcslot_layout_desc desc = {.kind = PCSLOT_LAYOUT_EH_FRAME,
                               .eh_frame = data->section,
                               .eh_frame_size = section_size,
                               .eh_frame_base = module_text()};
    if (add_code(module_text(), TEXT_SIZE, desc, &code) == PCSLOT_OK) {
        struct step generated = step_from(pc, walk_flags);
        require_same(&native, &generated);
        REQUIRE_OK(pcslot_code_remove(code));
    }
    free(data);
}

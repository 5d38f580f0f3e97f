// The generated code: two objects of each kind of layout, and their moves.
#include "torture.h"

#include "jit.h"

// The code follows.
struct Template {
    uint32_t base; // the register that points to the caller's value of it
    uint32_t resume;
    uint32_t detour;
    uint32_t size;
    pcslot_edge edges[TEMPLATE_EDGES];
};

extern "C" const Template chained_template, sized_template;

static_assert(offsetof(Call, cell) == CALL_CELL && offsetof(Call, next) == CALL_NEXT &&
              offsetof(Call, spins) == CALL_SPINS && offsetof(Call, poll_word) == CALL_POLL_WORD &&
              offsetof(Call, poll) == CALL_POLL && offsetof(Call, onward) == CALL_ONWARD);

Body bodies[BODIES];

namespace
{

constexpr size_t STRIDE = 176;
constexpr size_t BLOCK = BODIES * STRIDE;
constexpr unsigned SPACE = 1 << 16;

size_t block; // the bodies' offset in the arena

pcslot_layout *described_layout(const Template &code, pcslot_layout_kind kind)
{
    const pcslot_saved_register saved[] = {{KEPT_REGISTER, -24}, {code.base, -16}};
    const int32_t code_word = -48;
    pcslot_layout_desc desc = {};
    desc.size = sizeof desc;
    desc.kind = kind;
    desc.flags = PCSLOT_LAYOUT_INTERRUPTIBLE |
                 (kind == PCSLOT_LAYOUT_FIXED_SIZE ? SIZED_SIGNING : CHAINED_SIGNING);
    desc.frame_size = kind == PCSLOT_LAYOUT_FIXED_SIZE ? 48 : 0;
    desc.saved = saved;
    desc.saved_count = kind == PCSLOT_LAYOUT_FIXED_SIZE ? 2 : 1;
    desc.edges = code.edges;
    desc.edge_count = COUNT(code.edges);
    desc.code_words = &code_word;
    desc.code_word_count = 1;
    desc.spill_offset = -40;
    desc.spill_size = 16;
    pcslot_layout *layout = nullptr;
    CHECK_OK(pcslot_layout_create(&desc, &layout));
    return layout;
}

pcslot_status step_fixed(const pcslot_frame *frame, pcslot_step *step, void *)
{
    step_fixed_body(frame, step);
    return PCSLOT_OK;
}

pcslot_layout *describe(Body &body, pcslot_layout_kind kind)
{
    body.published = kind != PCSLOT_LAYOUT_CALLBACK;
    if (kind == PCSLOT_LAYOUT_FRAME_POINTER || kind == PCSLOT_LAYOUT_FIXED_SIZE) {
        bool chained = kind == PCSLOT_LAYOUT_FRAME_POINTER;
        const Template &code = chained ? chained_template : sized_template;
        body.bytes = &code + 1;
        body.size = code.size;
        body.adds = BODY_ADDS;
        body.resume = code.resume;
        body.detour = code.detour;
        return described_layout(code, kind);
    }
    body.bytes = fixed_body.bytes;
    body.size = fixed_body.size;
    body.adds = 1;
    pcslot_layout *layout = nullptr;
    pcslot_layout_desc desc = {};
    desc.size = sizeof desc;
    desc.kind = kind;
    desc.step = step_fixed;
    CHECK_OK(kind == PCSLOT_LAYOUT_CALLBACK
                 ? pcslot_layout_create(&desc, &layout)
                 : eh_frame_layout(fixed_eh_frame, sizeof fixed_eh_frame, &layout));
    return layout;
}

} // namespace

void code_init()
{
    for (int i = 0; i < BODIES; i++) {
        Body &body = bodies[i];
        pcslot_layout *layout = describe(body, static_cast<pcslot_layout_kind>(i % 4));
        CHECK(body.size <= STRIDE);
        body.start = at(i * STRIDE);
        write_code(body.start, body.bytes, body.size);
        pcslot_code_info info = code_at(body.start, body.size, layout);
        info.data = &body;
        CHECK_OK(pcslot_code_add(&info, &body.code));
        pcslot_layout_release(layout);
        if (body.published)
            CHECK_OK(pcslot_code_publish(body.code));
    }
}

// A slide overlaps the old places, and with a turn the bodies take each other's.
void code_plan(Stack &stack, uintptr_t *starts)
{
    size_t distance = BLOCK + pick(stack, SPACE - 2 * BLOCK);
    if (!pick(stack, 4)) {
        distance = CODE_ALIGNMENT + pick(stack, 2 * STRIDE);
        distance = pick(stack, 2) ? distance : SPACE - distance;
        count(Event::slides);
    }
    size_t base = at((block + distance) % SPACE / CODE_ALIGNMENT * CODE_ALIGNMENT);
    unsigned turn = pick(stack, 2) ? 0 : pick(stack, BODIES);
    for (int i = 0; i < BODIES; i++)
        starts[i] = base + (i + turn) % BODIES * STRIDE;
}

void code_copy(const uintptr_t *starts)
{
    poison(at(block), BLOCK);
    uintptr_t lowest = UINTPTR_MAX;
    for (int i = 0; i < BODIES; i++) {
        write_code(starts[i], bodies[i].bytes, bodies[i].size);
        bodies[i].start = starts[i];
        lowest = starts[i] < lowest ? starts[i] : lowest;
    }
    block = lowest - at(0);
}

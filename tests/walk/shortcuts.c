/* The array walks and batched relocation take short ways. Each must agree with the iterator, which
 * the unit tests hold against libunwind. With an argument, it must be running under uftrace. */
#include "jit.h"

#define MAX_FRAMES 8192
#define OWN_FRAMES 2 /* which differ from one way of walking to the next */

static size_t hooked_frames;

struct frames {
    size_t count;
    uintptr_t pcs[MAX_FRAMES];
    uintptr_t *slots[MAX_FRAMES];
    uintptr_t *kept[MAX_FRAMES];
};

static NOINLINE void iterate(struct frames *frames)
{
    pcslot_iter iter;
    const pcslot_frame *frame;
    CHECK_OK(pcslot_iter_init(&iter, NULL));
    hooked_frames = 0;
    for (frames->count = 0; pcslot_iter_next(&iter, &frame) == PCSLOT_OK; frames->count++) {
        frames->pcs[frames->count] = frame->pc;
        frames->slots[frames->count] = frame->resolved_slot;
        frames->kept[frames->count] = pcslot_frame_register(frame, KEPT_REGISTER);
        hooked_frames += !!(frame->flags & PCSLOT_FRAME_HOOKED);
    }
    CHECK_STATUS(finish(&iter), PCSLOT_END);
}

/* Takes `max` frames in each way, and writes nothing past them. */
static NOINLINE void compare_first(const struct frames *wanted, size_t max)
{
    static void *pcs[MAX_FRAMES];
    static uintptr_t *slots[MAX_FRAMES];
    static uintptr_t batch[MAX_FRAMES];
    size_t expected = max < wanted->count ? max : wanted->count;
    size_t count;
    pcs[max] = slots[max] = NULL;
    batch[max] = 0;
    CHECK((size_t)pcslot_backtrace(pcs, (int)max) == expected);
    pcslot_status status = pcslot_backtrace_slots(slots, max, &count);
    CHECK(count == expected && status == (max > wanted->count ? PCSLOT_END : PCSLOT_OK));
    pcslot_iter iter;
    const pcslot_frame *frame;
    CHECK_OK(pcslot_iter_init(&iter, NULL));
    CHECK(pcslot_iter_pcs(&iter, batch, max, &count) == status && count == expected);
    CHECK(!pcs[max] && !slots[max] && !batch[max]);
    for (size_t i = OWN_FRAMES; i < expected; i++)
        CHECK((uintptr_t)pcs[i] == wanted->pcs[i] && batch[i] == wanted->pcs[i] &&
              slots[i] == wanted->slots[i]);
    if (max > 12 && max < wanted->count) { /* by then some frame has saved the register */
        CHECK_OK(pcslot_iter_next(&iter, &frame));
        CHECK(frame->pc == wanted->pcs[max]);
        CHECK(pcslot_frame_register(frame, KEPT_REGISTER) == wanted->kept[max]);
    }
}

static NOINLINE void compare(void)
{
    static struct frames wanted;
    iterate(&wanted);
    for (size_t max = 1; max < 20; max++)
        compare_first(&wanted, max);
    for (size_t max = wanted.count - 1; max < wanted.count + 2; max++)
        compare_first(&wanted, max);
    NO_TAIL_CALL();
}

static unsigned seed;
static unsigned hook_one_in;

static void ignore(pcslot_return *ret, void *data)
{
    (void)ret;
    (void)data;
}

static long descend(void *depth);

#define LEVEL(name, bytes)                                               \
    static NOINLINE long name(void *depth)                               \
    {                                                                    \
        char locals[bytes];                                              \
        if (hook_one_in && seed / 65536 % hook_one_in == 0)              \
            CHECK(!pcslot_hook_return(pcslot_own_slot(), ignore, NULL)); \
        long result = descend(depth) + (long)depth;                      \
        __asm__ volatile("" : : "r"(locals) : "memory");                 \
        return result;                                                   \
    }

LEVEL(small, 8)
LEVEL(medium, 72)
LEVEL(larger_than_a_page, 9000)
LEVEL(larger_than_a_cache_entry_says, 20000)
LEVEL(with_frame_pointer, 1 + seed % 64)

static pcslot_code generated[2];

static NOINLINE long descend(void *depth)
{
    void *rest = (void *)((size_t)depth - 1);
    seed = seed * 1103515245 + 12345;
    unsigned choice = seed >> 24;
    long result = 0;
    if (!depth)
        compare();
    else if (choice < 2 && (size_t)depth < 100)
        result = choice ? larger_than_a_page(rest) : larger_than_a_cache_entry_says(rest);
    else if (choice < 32)
        result = run(generated[choice % 2], descend, rest);
    else
        result = (choice < 64 ? with_frame_pointer : choice % 2 ? small : medium)(rest);
    NO_TAIL_CALL();
    return result;
}

/* Different stacks at the same addresses leave each other wrong guesses. */
static void compare_stacks(int traced)
{
    generated[0] = install(&chain_body, 0, NULL);
    generated[1] = install(&fixed_body, 256, fixed_layout());
    for (unsigned round = 0; round < 60; round++) {
        seed = round / 2;
        hook_one_in = round % 6 / 2 * 3;
        descend((void *)(size_t)(round < 54 ? 40 + round / 2 : traced ? 300 : 2000));
        CHECK(traced ? hooked_frames > 40 : !hooked_frames == !hook_one_in);
    }
}

/* Generated code that calls itself through a table, `depth` times, and then `top`. The second kind
 * keeps the depth in a callee-saved register. */
typedef long (*link_fn)(long (*top)(void), size_t depth, const uintptr_t *table);
extern __attribute__((visibility("hidden"))) const char plain_link[], saving_link[], links_end[];

#ifdef __aarch64__
#define LINK(name, save, load)                                                                      \
#name                                                                                           \
        ": stp x29, x30, [sp, #-16]!; mov x29, sp;" save "; mov x9, x0; cbz x1, 1f;"                \
        "sub x1, x1, #1; and x9, x1, #3; ldr x9, [x2, x9, lsl #3]; 1: blr x9; add x0, x0, #1;" load \
        "; ldp x29, x30, [sp], #16; ret;"
ASSEMBLY(LINK(plain_link, "", "") LINK(saving_link, "stp xzr, x19, [sp, #-16]!; mov x19, x1",
                                       "ldp xzr, x19, [sp], #16") "links_end:");
#else
#define LINK(name, save, load)                                                                     \
#name ": push %rbp; mov %rsp, %rbp;" save "; mov %rdi, %rax; sub $1, %rsi; jb 1f;"             \
          "mov %esi, %eax; and $3, %eax; mov (%rdx, %rax, 8), %rax; 1: call *%rax; inc %rax;" load \
          "; pop %rbp; ret;"
ASSEMBLY(LINK(plain_link, "", "") LINK(saving_link, "push %rbx; push %rbx; mov %rsi, %rbx",
                                       "pop %rbx; pop %rbx") "links_end:");
#endif

#define LINKS 200
#define DISTANCE 4096

static uintptr_t table[4];
static pcslot_code links[COUNT(table)];
static const char *link_bytes;
static size_t link_size;
static size_t visits;
static size_t contradict_at;
static uintptr_t contradicted_pc;

static uintptr_t visit(const pcslot_frame *frame, void *unused)
{
    (void)unused;
    size_t index = visits % COUNT(links);
    CHECK(frame->kind == PCSLOT_FRAME_GENERATED && frame->code->handle == links[index] &&
          frame->code->start == table[index] && frame->code->length == link_size);
    CHECK(frame->fp == frame->caller_sp - 16 && frame->return_slot == (uintptr_t *)frame->fp + 1);
    CHECK(link_bytes == plain_link || *pcslot_frame_register(frame, KEPT_REGISTER) == visits);
    if (++visits == contradict_at)
        contradicted_pc = frame->pc;
    return frame->code->start + (visits == contradict_at ? 2 * DISTANCE : DISTANCE);
}

static NOINLINE pcslot_reloc *gather(pcslot_reloc_fn function)
{
    pcslot_reloc *reloc;
    pcslot_iter iter;
    visits = 0;
    CHECK_OK(pcslot_reloc_begin(&reloc));
    for (size_t i = 0; !function && i < COUNT(links); i++)
        CHECK_OK(pcslot_reloc_move(reloc, links[i], table[i] + DISTANCE));
    CHECK_OK(pcslot_iter_init(&iter, NULL));
    pcslot_reloc_add_stack(reloc, &iter, function, NULL);
    return reloc;
}

static void commit(pcslot_reloc *reloc)
{
    CHECK_OK(pcslot_reloc_prepare(reloc));
    CHECK(pcslot_reloc_error_address(reloc) == 0);
    CHECK_OK(pcslot_reloc_commit(reloc));
    for (size_t i = 0; i < COUNT(table); i++) {
        move_bytes(table[i], table[i] + DISTANCE, link_size);
        table[i] += DISTANCE;
    }
}

static long relocate_links(void)
{
    contradict_at = LINKS / 2;
    pcslot_reloc *reloc = gather(visit);
    CHECK_STATUS(pcslot_reloc_prepare(reloc), PCSLOT_ERR_CONFLICT);
    CHECK(pcslot_reloc_error_address(reloc) == contradicted_pc);
    pcslot_reloc_abort(reloc);
    contradict_at = 0;

    commit(gather(visit));
    CHECK(visits == LINKS);
    commit(gather(NULL));

    /* Hooks that come between the walk and the commit. */
    reloc = gather(NULL);
    pcslot_iter iter;
    const pcslot_hook hook = {.size = sizeof hook, .on_return = ignore};
    CHECK_OK(pcslot_iter_init(&iter, NULL));
    for (size_t i = 0; i < LINKS; i++) {
        const pcslot_frame *frame = next_generated(&iter);
        CHECK(i % 7 || pcslot_hook_frame(frame, &hook) == PCSLOT_OK);
    }
    commit(reloc);
    commit(gather(visit));
    return 0;
}

static long look_past_clobbers(void)
{
    pcslot_iter iter;
    const pcslot_frame *frame;
    CHECK_OK(pcslot_iter_init(&iter, NULL));
    CHECK(pcslot_frame_register(next_generated(&iter), KEPT_REGISTER));
    CHECK_OK(pcslot_iter_next(&iter, &frame));
    CHECK(frame->code && !pcslot_frame_register(frame, KEPT_REGISTER));
    CHECK_STATUS(finish(&iter), PCSLOT_END);
    CHECK_STATUS(pcslot_code_publish(links[0]), PCSLOT_ERR_UNSUPPORTED);
    return 0;
}

static void run_links(const char *bytes, const char *end, const pcslot_layout_desc *desc,
                      long (*top)(void))
{
    pcslot_layout *layout = NULL;
    CHECK(!desc || pcslot_layout_create(desc, &layout) == PCSLOT_OK);
    link_bytes = bytes;
    link_size = (size_t)(end - bytes);
    for (size_t i = 0; i < COUNT(table); i++) {
        write_code(table[i] = at(1024 + 128 * i), bytes, link_size);
        links[i] = add_range(table[i], link_size, layout);
    }
    CHECK(((link_fn)table[(LINKS - 1) % COUNT(table)])(top, LINKS - 1, table) == LINKS);
    for (size_t i = 0; i < COUNT(table); i++)
        CHECK_OK(pcslot_code_remove(links[i]));
    pcslot_layout_release(layout);
}

int main(int argc, char **argv)
{
    (void)argv;
    const pcslot_saved_register kept = {KEPT_REGISTER, -24};
    const pcslot_layout_desc saving = {.size = sizeof saving, .saved = &kept, .saved_count = 1};
    const pcslot_layout_desc clobbers = {.size = sizeof clobbers, .flags = PCSLOT_LAYOUT_CLOBBERS};
    compare_stacks(argc > 1);
    run_links(plain_link, saving_link, NULL, relocate_links);
    run_links(saving_link, links_end, &saving, relocate_links);
    run_links(saving_link, links_end, &clobbers, look_past_clobbers);
    puts("same");
    return 0;
}

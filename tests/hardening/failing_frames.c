/* Scenarios for code objects, walks, relocation and resolvers. */
#include "fixtures.h"
#include "scenarios.h"

#include <dlfcn.h>
#include <signal.h>
#include <ucontext.h>

#define CROWD 9                /* more objects than one bucket of the index holds */
#define LEAF ((size_t)1 << 16) /* each needs a part of the index of its own */

void code_scenario(void)
{
    static int32_t words[10000]; /* too many for a pool */
    pcslot_layout *layout = NULL;
    pcslot_layout_desc desc = {
        .size = sizeof desc, .code_words = words, .code_word_count = COUNT(words)};
    pcslot_code codes[CROWD] = {0};
    signal_safe = true;
    TRY_OR(pcslot_layout_create(&desc, &layout), !layout);
    for (size_t i = 0; i < CROWD; i++) {
        pcslot_code_info info = code_at(NOWHERE + LEAF - 8 - 8 * i, i ? 8 : 16, layout);
        info.name = "a name that is too long to lie in the object";
        TRY_OR(pcslot_code_add(&info, &codes[i]), !codes[i] && is_free(info.start));
    }
    SURE((pcslot_layout_release(layout), true));
    uintptr_t far = 2 * NOWHERE - 8;
    TRY_OR(pcslot_code_move(codes[0], far),
           info_of(codes[0]).start == NOWHERE + LEAF - 8 && is_free(far));
    pcslot_code_info info = code_at(0, 0, NULL);
    SURE(pcslot_code_get(codes[0], &info) == PCSLOT_OK && info.start == far);
    SURE(pcslot_code_find(far + 15, &info) == PCSLOT_OK && info.handle == codes[0]);

    signal_safe = false;
    pcslot_code_map_id map = 0;
    TRY_OR(pcslot_code_map_add(no_code, NULL, &map), !map);
    TRY(pcslot_code_map_remove(map));
    TRY(pcslot_code_publish(codes[1]));
    TRY(pcslot_code_move(codes[1], NOWHERE));
    TRY(pcslot_code_republish());
    for (size_t i = 0; i < CROWD; i++)
        SURE(pcslot_code_remove(codes[i]) == PCSLOT_OK);
    SURE(*pcslot_status_name(0) && *pcslot_status_message(0) && *pcslot_version());
}

static void finish_walk(pcslot_iter *iter, void *status)
{
    *(pcslot_status *)status = finish(iter);
}

static void walk_by_transitions(void)
{
    pcslot_transition *head = NULL;
    pcslot_transition entry;
    pcslot_transition exit;
    SURE((pcslot_transition_enter(&head, &entry), head == &entry));
    SURE(pcslot_transition_exit(&head, &exit, NULL) == PCSLOT_OK && head == &exit);
    SURE((pcslot_transition_pop(&head, &entry), !head));
}

/* A walk needs no memory: without it, a library's rules are merely not cached. */
static void walk_from_library(void)
{
    void *pcs[64];
    uintptr_t *slots[64];
    size_t count = 0;
    size_t words = 0;
    int depth = 0;
    uintptr_t pc;
    pcslot_iter iter;
    const pcslot_frame *frame;
    pcslot_roots roots = {.size = sizeof roots};
    pcslot_status status = PCSLOT_OK;
    ucontext_t context;
    SURE((depth = pcslot_backtrace(pcs, 64)) > 5);
    SURE(pcslot_backtrace_slots(slots, 64, &count) == PCSLOT_END && count == (size_t)depth);
    SURE(pcslot_own_slot() == OWN_SLOT());
    SURE(pcslot_walk_here(NULL, finish_walk, &status) == PCSLOT_OK && status == PCSLOT_END);
    SURE(pcslot_iter_init(&iter, NULL) == PCSLOT_OK);
    SURE(pcslot_iter_slots(&iter, slots, 1, &count) == PCSLOT_OK);
    SURE(pcslot_iter_next(&iter, &frame) == PCSLOT_OK);
    SURE(pcslot_frame_get_pc(frame, &pc) == PCSLOT_OK && pc == (uintptr_t)pcs[1]);
    SURE(pcslot_frame_set_pc(frame, pc) == PCSLOT_OK);
    SURE(pcslot_frame_register(frame, PCSLOT_X86_64_RBX));
    SURE(pcslot_frame_roots(frame, &roots) == PCSLOT_OK);
    pcslot_registers registers = {
        .size = sizeof registers, .sp = frame->sp, .fp = frame->fp, .slot = frame->slot};
    SURE(pcslot_scan_conservative(&iter, count_words, &words) == PCSLOT_OK && words);
    SURE(pcslot_iter_init_registers(&iter, &registers, NULL) == PCSLOT_OK);
    SURE(finish(&iter) == PCSLOT_END && !pcslot_iter_error_pc(&iter));
    CHECK(getcontext(&context) == 0);
    pcslot_walk_options sampled = {.size = sizeof sampled,
                                   .flags = PCSLOT_WALK_SAMPLED | PCSLOT_WALK_AT_CALL};
    SURE(pcslot_iter_init_context(&iter, &context, &sampled) == PCSLOT_OK);
    SURE(pcslot_iter_pcs(&iter, (uintptr_t *)slots, 64, &count) == PCSLOT_END);
    CHECK(count == (size_t)depth);
    walk_by_transitions();
}

static bool survives_a_fault(void)
{
    pcslot_iter iter;
    pcslot_walk_options options = {.size = sizeof options, .flags = PCSLOT_WALK_SAMPLED};
    pcslot_registers wild = {.size = sizeof wild, .pc = (uintptr_t)walk_scenario, .sp = NOWHERE};
    return pcslot_iter_init_registers(&iter, &wild, &options) == PCSLOT_OK &&
           finish(&iter) == PCSLOT_ERR_FAULT;
}

static bool faults_are_left_alone(void)
{
    struct sigaction action;
    return sigaction(SIGSEGV, NULL, &action) == 0 && action.sa_handler == SIG_DFL &&
           sigaction(SIGBUS, NULL, &action) == 0 && action.sa_handler == SIG_DFL;
}

void walk_scenario(void)
{
    void *library = dlopen("../traced.so", RTLD_NOW);
    CHECK(library);
    signal_safe = true;
    ((void (*)(void (*)(void)))dlsym(library, "call_back"))(walk_from_library);
    SURE(survives_a_fault());
    signal_safe = false;
    TRY_OR(pcslot_faults_enable(), faults_are_left_alone() && survives_a_fault());
    SURE(survives_a_fault() && !pcslot_fault_handle(NULL, NULL));
    SURE((pcslot_faults_delegate(), true));
    dlclose(library);
}

struct move {
    pcslot_code code;
    pcslot_code idle;  /* has no frames */
    uintptr_t pointer; /* into it */
};

static uintptr_t to_second_leaf(const pcslot_frame *frame, void *unused)
{
    (void)frame, (void)unused;
    return at(2 * LEAF);
}

/* An error spoils the transaction, so it is the whole of it that is tried again. */
static NOINLINE pcslot_status transact(struct move *move)
{
    pcslot_iter iter;
    pcslot_reloc *reloc = NULL;
    pcslot_status status = pcslot_reloc_begin(&reloc);
    if (status != PCSLOT_OK)
        return status;
    CHECK_OK(pcslot_iter_init(&iter, NULL));
    pcslot_reloc_move(reloc, move->code, at(4 * LEAF));
    pcslot_reloc_move(reloc, move->idle, 2 * NOWHERE);
    pcslot_reloc_add_word(reloc, &move->pointer, move->idle);
    pcslot_reloc_add_stack(reloc, &iter, NULL, NULL);
    status = pcslot_reloc_prepare(reloc);
    CHECK(status != PCSLOT_OK || !pcslot_reloc_error_address(reloc));
    if (status != PCSLOT_OK)
        pcslot_reloc_abort(reloc);
    else
        CHECK_OK(pcslot_reloc_commit(reloc));
    return status;
}

static NOINLINE bool is_at(const struct move *move, size_t offset)
{
    pcslot_iter iter;
    CHECK_OK(pcslot_iter_init(&iter, NULL));
    return info_of(move->code).start == at(offset) &&
           next_generated(&iter)->pc == at(offset) + chain_body.return_offset;
}

static long move_caller(void *argument)
{
    struct move *move = argument;
    TRY_OR(pcslot_relocate(NULL, to_second_leaf, NULL, NULL), is_at(move, 0));
    move_bytes(at(0), at(2 * LEAF), chain_body.size);
    covers("pcslot_reloc_begin pcslot_reloc_move pcslot_reloc_add_word pcslot_reloc_add_stack "
           "pcslot_reloc_prepare pcslot_reloc_abort pcslot_reloc_commit "
           "pcslot_reloc_error_address");
    TRY_OR(transact(move), is_at(move, 2 * LEAF) && move->pointer == NOWHERE + 1 &&
                               info_of(move->idle).start == NOWHERE);
    move_bytes(at(2 * LEAF), at(4 * LEAF), chain_body.size);
    CHECK(move->pointer == 2 * NOWHERE + 1);

    pcslot_iter iter;
    CHECK_OK(pcslot_iter_init(&iter, NULL));
    const pcslot_frame *frame = next_generated(&iter);
    uintptr_t past_addition = frame->pc + sizeof ADD_ONE - 1;
    TRY_OR(pcslot_frame_redirect(frame, past_addition, NULL), *frame->slot == frame->pc);
    return 42;
}

void map_arena(void)
{
    at(0);
}

void relocation_scenario(void)
{
    struct move move = {install(&chain_body, 0, NULL), add_range(NOWHERE, 8, NULL), NOWHERE + 1};
    signal_safe = true;
    CHECK(run(move.code, move_caller, &move) == 42);
    CHECK_OK(pcslot_code_remove(move.code));
    CHECK_OK(pcslot_code_remove(move.idle));
}

void resolver_scenario(void)
{
    pcslot_resolver resolver = {.size = sizeof resolver, .name = "own", .resolve = not_mine};
    pcslot_resolver_id ids[3] = {0};
    void *library = dlopen("../tracer.so", RTLD_NOW);
    CHECK(library);
    TRY_OR(pcslot_resolver_add(&resolver, &ids[0]), !pcslot_resolver_find("own"));
    TRY_OR(pcslot_resolver_add_v8(same_word, 0, &ids[1]), !pcslot_resolver_find("v8-style"));
    TRY_OR(pcslot_resolver_refresh(), !pcslot_resolver_find("tracer.so"));
    SURE((ids[2] = pcslot_resolver_find("tracer.so")) != 0);

    /* An address that starts a page is looked up in /proc. */
    uintptr_t word = NOWHERE;
    uintptr_t pc;
    signal_safe = true;
    SURE(pcslot_resolve(&word) == &word);
    SURE(pcslot_slot_set(&word, NOWHERE + 4096) == PCSLOT_OK);
    SURE(pcslot_slot_get(&word, &pc) == PCSLOT_OK && pc == NOWHERE + 4096);
    signal_safe = false;
    for (size_t i = 0; i < COUNT(ids); i++)
        SURE(pcslot_resolver_remove(ids[i]) == PCSLOT_OK);
    dlclose(library);
}

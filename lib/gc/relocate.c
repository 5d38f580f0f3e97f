/* The relocation transaction.
 *
 * It collects two lists: the objects that move, which it claims, and every word that would have to
 * change if its object moved. Preparing works out each word's new value from the old layout. The
 * commit writes a word only if it still holds the old value, so a word noted twice changes once.
 * Each slot's chain is followed again at that point, because tracers hook and restore slots while
 * the collector runs. */
#include "base/list.h"
#include "code/code.h"
#include "gc/gc.h"
#include "hook/hook.h"
#include "walk/walk.h"

struct edit {
    struct pcs_site site;
    uintptr_t from;
    /* With a code object, its start when the word was noted, until prepare makes it the
     * new value. */
    uintptr_t to;
    pcslot_code code;
    pcslot_thread thread;
    uint32_t built_in_mark;
    bool running;
    bool is_pc;
    int16_t obstacle; /* a status, which matters only if the word has to change */
};

struct move {
    struct pcs_code *code;
};

enum state {
    FREE,
    OPEN,
    PREPARED
};

struct pcslot_reloc {
    struct pcs_pooled pooled;
    pcs_ref claimant; /* its own ref */
    enum state state;
    _Atomic pcslot_status error;
    struct pcs_list edits;
    struct pcs_list moves;
};

static struct pcs_pool transactions = PCS_POOL(pcslot_reloc);

pcslot_status pcs_reloc_begin(pcslot_reloc **reloc)
{
    if (!reloc)
        return PCSLOT_ERR_INVALID;
    *reloc = pcs_pool_take(&transactions);
    if (!*reloc)
        return PCSLOT_ERR_NO_MEMORY;
    (*reloc)->claimant = pcs_object_ref(*reloc);
    (*reloc)->state = OPEN;
    (*reloc)->error = PCSLOT_OK;
    return PCSLOT_OK;
}

static pcslot_status check_open(const pcslot_reloc *reloc)
{
    return !reloc ? PCSLOT_ERR_INVALID : reloc->state == OPEN ? reloc->error : PCSLOT_ERR_STATE;
}

static pcslot_status note(pcslot_reloc *reloc, pcslot_status status)
{
    pcslot_status none = PCSLOT_OK;
    if (status != PCSLOT_OK)
        atomic_compare_exchange_strong(&reloc->error, &none, status);
    return reloc->error;
}

/* The object, if this transaction moves it. The handle was valid once. */
PCS_INLINE struct pcs_code *claimed(const pcslot_reloc *reloc, pcslot_code code)
{
    struct pcs_code *object = pcs_ref_object((pcs_ref)code);
    uint64_t wanted = code >> 32 << 32 | reloc->claimant;
    return PCS_RELAXED(&object->range.state) == wanted ? object : NULL;
}

static pcslot_status claim(pcslot_reloc *reloc, pcslot_code code)
{
    struct pcs_range *range;
    pcslot_status status = pcs_range_claim(&pcs_codes, code, reloc->claimant, &range);
    if (status != PCSLOT_OK) /* perhaps another thread of this transaction was first */
        return status == PCSLOT_ERR_BUSY && claimed(reloc, code) ? PCSLOT_OK : status;
    struct move *move = pcs_list_add(&reloc->moves, sizeof *move);
    if (!move) {
        reloc->error = PCSLOT_ERR_NO_MEMORY;
        __atomic_store_n(&((struct pcs_code *)range)->destination, 0, __ATOMIC_RELAXED);
        pcs_range_unclaim(&pcs_codes, range);
        return PCSLOT_ERR_NO_MEMORY;
    }
    move->code = (struct pcs_code *)range;
    return PCSLOT_OK;
}

static pcslot_status declare_move(pcslot_reloc *reloc, pcslot_code code, uintptr_t start)
{
    struct pcs_code *object = (struct pcs_code *)pcs_range_get(&pcs_codes, code);
    if (!object)
        return PCSLOT_ERR_NOT_FOUND;
    pcslot_status status = pcs_range_check(start, PCS_RELAXED(&object->range.length));
    if (status == PCSLOT_OK && !claimed(reloc, code))
        status = claim(reloc, code);
    if (status != PCSLOT_OK)
        return status;
    /* It is 0 outside transactions. */
    uintptr_t known = __atomic_load_n(&object->destination, __ATOMIC_RELAXED);
    if (!known)
        known = __sync_val_compare_and_swap(&object->destination, 0, start);
    return !known || known == start ? PCSLOT_OK : PCSLOT_ERR_CONFLICT;
}

pcslot_status pcs_reloc_move(pcslot_reloc *reloc, pcslot_code code, uintptr_t start)
{
    pcslot_status status = check_open(reloc);
    return status == PCSLOT_OK ? note(reloc, declare_move(reloc, code, start)) : status;
}

/* `answer` is the new start of an object that comes from a code map, or 0. */
PCS_INLINE pcslot_status add_edit(pcslot_reloc *reloc, struct edit edit,
                                  const pcslot_code_info *code, uintptr_t answer)
{
    if (!edit.from || (!code->code && !answer))
        return PCSLOT_OK;
    struct edit *place = pcs_list_add(&reloc->edits, sizeof *place);
    if (!place)
        return PCSLOT_ERR_NO_MEMORY;
    edit.code = code->code;
    edit.to = code->code ? code->start : edit.from - code->start + answer;
    *place = edit;
    return PCSLOT_OK;
}

static pcslot_status add_word(pcslot_reloc *reloc, uintptr_t *word, const pcslot_code_info *code,
                              uintptr_t answer)
{
    return add_edit(reloc, (struct edit){.site = {.word = word}, .from = *word}, code, answer);
}

pcslot_status pcs_reloc_add_word(pcslot_reloc *reloc, uintptr_t *word, pcslot_code code)
{
    pcslot_status status = check_open(reloc);
    if (status != PCSLOT_OK)
        return status;
    pcslot_code_info info = {.size = sizeof info};
    status = pcs_is_word(word) ? pcs_code_get(code, &info) : PCSLOT_ERR_INVALID;
    return note(reloc, status == PCSLOT_OK ? add_word(reloc, word, &info, 0) : status);
}

/* A redirection's target may be generated code too. */
static pcslot_status add_target(pcslot_reloc *reloc, const struct pcs_walk *walk, uintptr_t answer)
{
    uintptr_t *target = &pcs_hook_redirection(pcs_walk_site(walk).slot)->function;
    pcslot_code_info info = {.size = sizeof info};
    if (!pcs_code_lookup(*target, &info))
        return PCSLOT_OK;
    bool own = walk->frame.code && info.start == walk->frame.code->start;
    return add_word(reloc, target, &info, own ? answer : 0);
}

static pcslot_status add_generated(pcslot_reloc *reloc, const struct pcs_walk *walk,
                                   uintptr_t answer)
{
    const pcslot_frame *frame = &walk->frame;
    const pcslot_code_info *code = frame->code;
    const struct pcs_code *known = code->code ? claimed(reloc, code->code) : NULL;
    bool is_news = answer && code->code &&
                   (!known || __atomic_load_n(&known->destination, __ATOMIC_RELAXED) != answer);
    pcslot_status status = is_news ? declare_move(reloc, code->code, answer) : PCSLOT_OK;
    struct edit pc = {
        .site = pcs_walk_site(walk),
        .from = frame->pc,
        .thread = walk->session.thread,
        .built_in_mark = (uint32_t)walk->session.built_in_mark,
        .running = walk->session.running,
        .obstacle = (int16_t)pcs_walk_may_set_pc(walk),
        .is_pc = true,
    };
    if (status == PCSLOT_OK)
        status = add_edit(reloc, pc, code, answer);
    const pcslot_layout *layout = pcs_layout_of(code);
    bool complete = frame->caller_sp && !(frame->flags & PCSLOT_FRAME_IN_EDGE);
    for (size_t i = 0; complete && status == PCSLOT_OK && i < layout->code_word_count; i++)
        status = add_word(reloc, (uintptr_t *)((char *)frame->caller_sp + layout->code_words[i]),
                          code, answer);
    return status;
}

static pcslot_status add_frames(pcslot_reloc *reloc, pcslot_iter *iter, pcslot_reloc_fn visit,
                                void *data)
{
    const pcslot_frame *frame;
    pcslot_status status;
    while ((status = pcs_iter_next(iter, &frame)) == PCSLOT_OK) {
        const struct pcs_walk *walk = (const struct pcs_walk *)iter;
        uintptr_t answer = frame->code && visit ? visit(frame, data) : 0;
        if (frame->code)
            status = add_generated(reloc, walk, answer);
        /* A redirection that is firing has its target in a register, and no longer shows. */
        if (status == PCSLOT_OK && walk->crossed_interruption)
            status = pcs_walk_may_change(walk, pcs_walk_site(walk).slot);
        if (status == PCSLOT_OK && frame->flags & PCSLOT_FRAME_REDIRECTED)
            status = add_target(reloc, walk, answer);
        if (status != PCSLOT_OK)
            break;
    }
    return status == PCSLOT_END ? PCSLOT_OK : status;
}

pcslot_status pcs_reloc_add_stack(pcslot_reloc *reloc, pcslot_iter *iter, pcslot_reloc_fn visit,
                                  void *data)
{
    pcslot_status status = check_open(reloc);
    return status == PCSLOT_OK ? note(reloc, add_frames(reloc, iter, visit, data)) : status;
}

static pcslot_status prepare_edits(pcslot_reloc *reloc)
{
    bool shadow_stack = pcs_arch_shadow_stack();
    PCS_EACH_ITEM (struct edit, edit, &reloc->edits) {
        if (edit->code) {
            const struct pcs_code *object = claimed(reloc, edit->code);
            if (object && PCS_RELAXED(&object->range.start) != edit->to)
                return PCSLOT_ERR_CONFLICT; /* someone else moved it after the walk */
            edit->to = object ? edit->from - edit->to + object->destination : edit->from;
        }
        if (edit->to == edit->from)
            continue;
        if (edit->obstacle != PCSLOT_OK)
            return (pcslot_status)edit->obstacle;
        if (edit->site.slot && shadow_stack)
            return PCSLOT_ERR_UNSUPPORTED;
    }
    return PCSLOT_OK;
}

static pcslot_status prepare_moves(pcslot_reloc *reloc)
{
    pcslot_status status = PCSLOT_OK;
    PCS_EACH_ITEM (struct move, move, &reloc->moves)
        if (status == PCSLOT_OK)
            status = pcs_range_reserve(&pcs_codes, &move->code->range, move->code->destination);
    PCS_EACH_ITEM (struct move, move, &reloc->moves)
        if (status == PCSLOT_OK)
            status = pcs_range_check_reserved(&pcs_codes, &move->code->range);
    return status;
}

pcslot_status pcs_reloc_prepare(pcslot_reloc *reloc)
{
    pcslot_status status = check_open(reloc);
    if (status != PCSLOT_OK)
        return status;
    if (note(reloc, prepare_edits(reloc)) == PCSLOT_OK &&
        note(reloc, prepare_moves(reloc)) == PCSLOT_OK)
        reloc->state = PREPARED;
    return reloc->error;
}

static void write_edits(pcslot_reloc *reloc)
{
    struct pcs_session session;
    const uintptr_t *previous = NULL;
    pcs_session_start(&session, 0);
    uintptr_t *outer = pcs_change_begin(PCS_ANY_SLOT);
    PCS_EACH_ITEM (struct edit, edit, &reloc->edits) {
        if (edit->to == edit->from)
            continue;
        if (!edit->is_pc ||
            (!PCS_LINK_REGISTER && !pcs_other_tracers() && *edit->site.word == edit->from)) {
            if (*edit->site.word == edit->from)
                *edit->site.word = edit->to;
            continue;
        }
        if (edit->thread != session.thread || edit->site.slot <= previous)
            pcs_session_start(&session, edit->thread);
        session.running = edit->running;
        session.built_in_mark = edit->built_in_mark;
        previous = edit->site.slot;
        pcs_chain_replace(&session, edit->site, edit->from, edit->to);
    }
    pcs_change_end(outer);
}

static void finish(pcslot_reloc *reloc)
{
    pcs_list_free(&reloc->edits);
    pcs_list_free(&reloc->moves);
    reloc->state = FREE;
    pcs_pool_give(&transactions, reloc);
}

pcslot_status pcs_reloc_commit(pcslot_reloc *reloc)
{
    if (!reloc || reloc->state != PREPARED)
        return reloc ? PCSLOT_ERR_STATE : PCSLOT_ERR_INVALID;
    write_edits(reloc);
    PCS_EACH_ITEM (struct move, move, &reloc->moves) {
        move->code->destination = 0;
        pcs_code_commit(move->code);
    }
    finish(reloc);
    return PCSLOT_OK;
}

void pcs_reloc_abort(pcslot_reloc *reloc)
{
    if (!reloc || reloc->state == FREE)
        return;
    PCS_EACH_ITEM (struct move, move, &reloc->moves) {
        move->code->destination = 0;
        pcs_range_unclaim(&pcs_codes, &move->code->range);
    }
    finish(reloc);
}

pcslot_status pcs_relocate_from(pcslot_reloc_fn visit, void *data, struct pcs_here *here)
{
    pcslot_reloc *reloc;
    pcslot_status status = visit ? pcs_reloc_begin(&reloc) : PCSLOT_ERR_INVALID;
    if (status != PCSLOT_OK)
        return status;
    pcslot_iter iter;
    pcs_walk_start_here((struct pcs_walk *)&iter, NULL, here);
    pcs_reloc_add_stack(reloc, &iter, visit, data);
    status = pcs_reloc_prepare(reloc);
    if (status == PCSLOT_OK)
        return pcs_reloc_commit(reloc);
    pcs_reloc_abort(reloc);
    return status;
}

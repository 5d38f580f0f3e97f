/* Wrong calls about statuses, stacks, resolvers, code objects and relocation. */
#include "misuse.h"

#include <limits.h>

static pcslot_answer remove_self(const pcslot_query *query, uintptr_t **stash, void *id)
{
    GIVES(pcslot_resolver_remove(*(pcslot_resolver_id *)id), STATE);
    GIVES(pcslot_code_map_remove(1), STATE);
    GIVES(pcslot_page_observer_remove(1), STATE);
    *(pcslot_resolver_id *)id = 0;
    return not_mine(query, stash, NULL);
}

static void misuse_resolvers(void)
{
    uintptr_t words[2] = {1, 1};
    uintptr_t *odd = (uintptr_t *)((uintptr_t)words + 1);
    EACH_BAD_POINTER(slot, odd)
    {
        HOLDS(!pcslot_resolve(slot));
        INVALID(pcslot_slot_get(slot, words));
        INVALID(pcslot_slot_set(slot, 2));
    }
    INVALID(pcslot_slot_get(words, NULL));
    CHECK(words[0] == 1 && words[1] == 1);

    pcslot_resolver_id id = 0;
    pcslot_resolver resolver = {.size = sizeof resolver, .name = "own", .data = &id};
    INVALID(pcslot_resolver_add(NULL, &id));
    INVALID(pcslot_resolver_add(&resolver, &id));
    resolver.resolve = remove_self;
    CHECKS_SIZE(resolver, pcslot_resolver_add(p, &id));
    INVALID(pcslot_resolver_add_v8(NULL, 0, &id));
    INVALID(pcslot_resolver_add_v8(same_word, UNKNOWN_FLAG, &id));
    HOLDS(!id && !pcslot_resolver_find("own") && !pcslot_resolver_find(NULL));
    HOLDS(pcslot_resolver_refresh() == PCSLOT_OK);

    CHECK_OK(pcslot_resolver_add(&resolver, &id));
    pcslot_resolver_id stale = id;
    CHECK(pcslot_resolve(words) == words && !id);
    CHECK_OK(pcslot_resolver_remove(stale));
    CHECK_OK(pcslot_resolver_add_v8(same_word, 0, &id)); /* in the same seat */
    EACH_BAD_HANDLE(bad, stale)
    GIVES(pcslot_resolver_remove(bad), NOT_FOUND);
    CHECK_OK(pcslot_resolver_remove(id));
}

void misuse_base(void)
{
    HOLDS(strstr(pcslot_status_message(INT_MIN), "unknown"));
    HOLDS(strstr(pcslot_status_name(2), "UNKNOWN"));
    HOLDS(pcslot_own_slot() == OWN_SLOT());
    HOLDS(*pcslot_version() && pcslot_thread_self() && pcslot_cycles());

    pcslot_stack stale = 0;
    pcslot_stack stack = 0;
    void *low = (void *)NOWHERE;
    INVALID(pcslot_stack_add(low, 4096, NULL, NULL));
    GIVES(pcslot_stack_add(NULL, 4096, NULL, &stack), EMPTY_RANGE);
    GIVES(pcslot_stack_add(low, 0, NULL, &stack), EMPTY_RANGE);
    GIVES(pcslot_stack_add(low, SIZE_MAX, NULL, &stack), EMPTY_RANGE);
    HOLDS(!stack && !pcslot_stack_find(NULL, NULL) &&
          !pcslot_stack_find((void *)UINTPTR_MAX, NULL));
    CHECK_OK(pcslot_stack_add(low, 4096, NULL, &stale));
    CHECK_OK(pcslot_stack_remove(stale));
    CHECK_OK(pcslot_stack_add(low, 4096, NULL, &stack));
    EACH_BAD_HANDLE(bad, stale)
    GIVES(pcslot_stack_remove(bad), NOT_FOUND);
    GIVES(pcslot_code_remove(stack), NOT_FOUND);
    CHECK_OK(pcslot_stack_remove(stack));
    misuse_resolvers();
}

static void misuse_layouts(void)
{
    pcslot_layout *layout = NULL;
    pcslot_layout *other;
    pcslot_layout_desc desc = {.size = sizeof desc};
    const pcslot_layout_desc unsound[] = {
        {.size = sizeof desc, .kind = PCSLOT_LAYOUT_RANGE},
        {.size = sizeof desc, .flags = UNKNOWN_FLAG},
        {.size = sizeof desc, .saved_count = 1},
        {.size = sizeof desc, .edge_count = 1},
        {.size = sizeof desc, .code_word_count = 1},
        {.size = sizeof desc, .kind = PCSLOT_LAYOUT_CALLBACK},
        {.size = sizeof desc, .kind = PCSLOT_LAYOUT_EH_FRAME, .eh_frame_size = 8},
    };
    INVALID(pcslot_layout_create(NULL, &layout));
    INVALID(pcslot_layout_create(&desc, NULL));
    CHECKS_SIZE(desc, pcslot_layout_create(p, &layout));
    for (size_t i = 0; i < COUNT(unsound); i++)
        INVALID(pcslot_layout_create(&unsound[i], &layout));
    CHECK(!layout);
    CHECK_OK(pcslot_layout_create(&desc, &layout));
    pcslot_layout_release(layout);
    pcslot_code_info info = code_at(NOWHERE, 16, layout);
    INVALID(pcslot_code_add(&info, NULL));
    EACH_BAD_POINTER(bad, layout)
    IGNORED(pcslot_layout_release(bad));
    CHECK_OK(pcslot_layout_create(&desc, &layout));
    CHECK_OK(pcslot_layout_create(&desc, &other));
    CHECK(layout != other);
    pcslot_layout_release(layout);
    pcslot_layout_release(other);
}

static pcslot_reloc *begun(pcslot_reloc **reloc)
{
    pcslot_reloc_abort(*reloc);
    CHECK_OK(pcslot_reloc_begin(reloc));
    return *reloc;
}

static void check_closed(pcslot_reloc *reloc, pcslot_code code, pcslot_status error)
{
    uintptr_t word = 0;
    pcslot_iter iter;
    CHECK_OK(pcslot_iter_init(&iter, NULL));
    HOLDS(pcslot_reloc_move(reloc, code, 2 * NOWHERE) == error);
    HOLDS(pcslot_reloc_add_stack(reloc, &iter, NULL, NULL) == error);
    HOLDS(pcslot_reloc_add_word(reloc, &word, code) == error);
    HOLDS(pcslot_reloc_prepare(reloc) == error);
}

static void misuse_relocation(pcslot_code code, pcslot_code stale)
{
    pcslot_reloc *reloc = NULL;
    uintptr_t word = NOWHERE;
    INVALID(pcslot_relocate(NULL, NULL, NULL, NULL));
    INVALID(pcslot_reloc_begin(NULL));
    INVALID(pcslot_reloc_commit(NULL));
    HOLDS(!pcslot_reloc_error_address(NULL));
    check_closed(NULL, code, PCSLOT_ERR_INVALID);
    EACH_BAD_HANDLE(bad, stale)
    {
        GIVES(pcslot_reloc_move(begun(&reloc), bad, 2 * NOWHERE), NOT_FOUND);
        GIVES(pcslot_reloc_add_word(begun(&reloc), &word, bad), NOT_FOUND);
    }
    GIVES(pcslot_reloc_move(begun(&reloc), code, 0), EMPTY_RANGE);
    INVALID(pcslot_reloc_add_word(begun(&reloc), NULL, code));
    INVALID(pcslot_reloc_add_stack(begun(&reloc), NULL, NULL, NULL));
    check_closed(reloc, code, PCSLOT_ERR_INVALID);
    GIVES(pcslot_reloc_commit(reloc), STATE);

    CHECK_OK(pcslot_reloc_move(begun(&reloc), code, 2 * NOWHERE));
    GIVES(pcslot_reloc_commit(reloc), STATE);
    GIVES(pcslot_code_move(code, NOWHERE + 64), BUSY);
    GIVES(pcslot_code_remove(code), BUSY);
    CHECK_OK(pcslot_reloc_prepare(reloc));
    check_closed(reloc, code, PCSLOT_ERR_STATE);
    pcslot_reloc_abort(reloc);
    check_closed(reloc, code, PCSLOT_ERR_STATE);
    GIVES(pcslot_reloc_commit(reloc), STATE);
    EACH_BAD_POINTER(bad, reloc)
    IGNORED(pcslot_reloc_abort(bad));
    CHECK(info_of(code).start == NOWHERE && word == NOWHERE);
}

void misuse_code(void)
{
    misuse_layouts();
    pcslot_code code = 0;
    pcslot_code_info info = code_at(NOWHERE, 16, NULL);
    INVALID(pcslot_code_add(NULL, &code));
    CHECKS_SIZE(info, pcslot_code_add(p, &code));
    CHECK(!code && is_free(NOWHERE));
    pcslot_code stale = add_range(NOWHERE, 16, NULL);
    CHECK_OK(pcslot_code_remove(stale));
    code = add_range(NOWHERE, 16, NULL); /* in the same memory */
    EACH_BAD_HANDLE(bad, stale)
    {
        GIVES(pcslot_code_move(bad, 2 * NOWHERE), NOT_FOUND);
        GIVES(pcslot_code_remove(bad), NOT_FOUND);
        GIVES(pcslot_code_get(bad, &info), NOT_FOUND);
        GIVES(pcslot_code_publish(bad), NOT_FOUND);
    }
    HOLDS(pcslot_code_republish() == PCSLOT_OK);
    GIVES(pcslot_code_add(&info, NULL), OVERLAP);
    GIVES(pcslot_code_move(code, 0), EMPTY_RANGE);
    GIVES(pcslot_code_move(code, UINTPTR_MAX), EMPTY_RANGE);
    GIVES(pcslot_code_find(UINTPTR_MAX, &info), NOT_FOUND);
    CHECKS_ROOM(pcslot_code_info, pcslot_code_get(code, p));
    CHECKS_ROOM(pcslot_code_info, pcslot_code_find(NOWHERE, p));
    misuse_relocation(code, stale);
    CHECK_OK(pcslot_code_remove(code));

    pcslot_code_map_id map = 0;
    INVALID(pcslot_code_map_add(NULL, NULL, &map));
    CHECK_OK(pcslot_code_map_add(no_code, NULL, &map));
    CHECK_OK(pcslot_code_map_remove(map));
    EACH_BAD_HANDLE(bad, map)
    GIVES(pcslot_code_map_remove(bad), NOT_FOUND);
}

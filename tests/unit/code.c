/* The registry of code objects. Addresses here are never run. */
#include "jit.h"

#include <criterion/criterion.h>

#define BASE ((uintptr_t)0x100000000000)

static pcslot_code find(uintptr_t address)
{
    pcslot_code_info info = {.size = sizeof info};
    return pcslot_code_find(address, &info) == PCSLOT_OK ? info.handle : 0;
}

static pcslot_status try_add(uintptr_t start, size_t length, pcslot_code *code)
{
    pcslot_code_info info = code_at(start, length, NULL);
    return pcslot_code_add(&info, code);
}

Test(code, add_find_move_remove)
{
    char name[] = "a name that is too long to be kept inside the object";
    pcslot_code code;
    pcslot_code_info info = {sizeof info, BASE, 100, name, &code, NULL, 0};
    CHECK_OK(pcslot_code_add(&info, &code));
    name[0] = '!';
    cr_assert(!find(BASE - 1) && find(BASE) == code && find(BASE + 99) == code &&
              !find(BASE + 100));
    CHECK_OK(pcslot_code_move(code, BASE + 50));
    info = info_of(code);
    cr_assert(info.start == BASE + 50 && info.length == 100 && info.data == &code);
    cr_assert(info.name[0] == 'a' && strcmp(info.name + 1, name + 1) == 0);
    cr_assert(!find(BASE) && find(BASE + 149) == code);
    CHECK_OK(pcslot_code_remove(code));
    cr_assert_eq(find(BASE + 50), 0);
}

Test(code, errors_change_nothing)
{
    pcslot_code a = add_range(BASE, 100, NULL);
    pcslot_code b = add_range(BASE + 100, 100, NULL);
    CHECK_STATUS(try_add(BASE + 199, 5, NULL), PCSLOT_ERR_OVERLAP);
    CHECK_STATUS(try_add(BASE - (1 << 30), (size_t)1 << 31, NULL), PCSLOT_ERR_OVERLAP);
    CHECK_STATUS(try_add(BASE + 500, 0, NULL), PCSLOT_ERR_EMPTY_RANGE);
    CHECK_STATUS(try_add(0, 8, NULL), PCSLOT_ERR_EMPTY_RANGE);
    CHECK_STATUS(try_add(-4ul, 8, NULL), PCSLOT_ERR_EMPTY_RANGE);
    CHECK_STATUS(try_add(BASE + 500, (size_t)1 << 33, NULL), PCSLOT_ERR_LIMIT);
    CHECK_STATUS(pcslot_code_add(NULL, NULL), PCSLOT_ERR_INVALID);
    CHECK_STATUS(pcslot_code_move(a, BASE + 1), PCSLOT_ERR_OVERLAP);
    CHECK_STATUS(pcslot_code_move(a, 0), PCSLOT_ERR_EMPTY_RANGE);
    cr_assert(find(BASE) == a && find(BASE + 100) == b && !find(BASE + 200) && !find(BASE - 1));

    CHECK_OK(pcslot_code_remove(a));
    pcslot_code reuses_a = add_range(BASE, 100, NULL);
    pcslot_code stale[] = {a, 0, 1, b + 1, b ^ (uint64_t)1 << 40, UINT64_MAX};
    for (size_t i = 0; i < COUNT(stale); i++) {
        CHECK_STATUS(pcslot_code_remove(stale[i]), PCSLOT_ERR_NOT_FOUND);
        CHECK_STATUS(pcslot_code_move(stale[i], BASE + 4096), PCSLOT_ERR_NOT_FOUND);
    }
    cr_assert(find(BASE) == reuses_a && find(BASE + 100) == b);
}

Test(code, names_have_a_limit)
{
    static char name[PCSLOT_MAX_NAME_LENGTH + 2];
    memset(name, 'n', PCSLOT_MAX_NAME_LENGTH + 1);
    pcslot_code code;
    pcslot_code_info info = {sizeof info, BASE, 1, name, NULL, NULL, 0};
    CHECK_STATUS(pcslot_code_add(&info, &code), PCSLOT_ERR_LIMIT);
    info.name++;
    CHECK_OK(pcslot_code_add(&info, &code));
    cr_assert_str_eq(info_of(code).name, name + 1);
}

struct model {
    pcslot_code code;
    uintptr_t start;
    size_t length;
};

static struct model models[200];

static pcslot_code model_overlap(uintptr_t start, size_t length, const struct model *except)
{
    for (const struct model *m = models; m < models + COUNT(models); m++)
        if (m->code && m != except && m->start < start + length && start < m->start + m->length)
            return m->code;
    return 0;
}

static uint64_t next_random(uint64_t *state)
{
    *state = *state * 6364136223846793005u + 1442695040888963407u;
    return *state >> 24;
}

/* Sizes and distances of every magnitude, so that all levels of the index meet. */
static size_t any_magnitude(uint64_t *state, unsigned bits)
{
    return 1 + next_random(state) % ((size_t)1 << next_random(state) % bits);
}

Test(code, random_operations_agree_with_a_list)
{
    uint64_t seed = 1;
    int outcomes[2] = {0};
    for (int round = 0; round < 60000; round++) {
        struct model *m = &models[next_random(&seed) % COUNT(models)];
        if (m->code && next_random(&seed) % 3 == 0) {
            CHECK_OK(pcslot_code_remove(m->code));
            m->code = 0;
            continue;
        }
        uintptr_t start = BASE - 4096 + any_magnitude(&seed, 31);
        size_t length = m->code ? m->length : any_magnitude(&seed, 26);
        bool overlaps = model_overlap(start, length, m);
        CHECK_STATUS(m->code ? pcslot_code_move(m->code, start) : try_add(start, length, &m->code),
                     overlaps ? PCSLOT_ERR_OVERLAP : PCSLOT_OK);
        outcomes[overlaps]++;
        uintptr_t probes[] = {start - 1, start, start + length - 1, start + length, m->start};
        if (!overlaps)
            *m = (struct model){m->code, start, length};
        for (size_t i = 0; i < COUNT(probes); i++)
            CHECK(find(probes[i]) == model_overlap(probes[i], 1, NULL));
    }
    cr_assert(outcomes[0] > 5000 && outcomes[1] > 5000);
}

/* DWARF expressions. The input is flags, which rule the expression is for, and the expression. */
#include "fuzz.h"

#define MAX_SIZE 0x3fff

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    /* The CFA; the place of the pc, rbp or rsp; the value of the pc or rsp. */
    static const char *const rules[] = {"\x0f",     "\x10\x10", "\x10\x06",
                                        "\x10\x07", "\x16\x10", "\x16\x07"};
    static uint8_t program[4 + MAX_SIZE];
    struct input input = {data, size};
    uint32_t flags = take(&input, 1) & (PCSLOT_WALK_AT_CALL | PCSLOT_WALK_SAMPLED);
    const char *rule = rules[take(&input, 1) % COUNT(rules)];
    if (input.size > MAX_SIZE)
        return 0;
    uint8_t *end = mempcpy(program, rule, strlen(rule));
    *end++ = (uint8_t)input.size | 0x80;
    *end++ = (uint8_t)(input.size >> 7);
    end = mempcpy(end, input.data, input.size);
    compare_steps((struct input){program, (size_t)(end - program)}, 0, flags);
    return 0;
}

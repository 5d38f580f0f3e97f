/* A sample that has come through a file or shared memory. Only its size is trusted. */
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    pcslot_sample *sample = malloc(sizeof sample->size + size);
    REQUIRE(sample);
    *(size_t *)sample = sizeof sample->size + size;
    const char *end = mempcpy((size_t *)sample + 1, data, size);
    pcslot_sample_frame frame = {.size = sizeof frame};
    for (size_t i = 0; pcslot_sample_get_frame(sample, i, &frame) == PCSLOT_OK; i++)
        REQUIRE(!frame.name ||
                (frame.name > (char *)sample && frame.name + strlen(frame.name) < end));
    uintptr_t words[8];
    size_t count = 0;
    pcslot_sample_get_stack(sample, words, COUNT(words), &count);
    REQUIRE(count <= COUNT(words) && count * sizeof *words <= size);
    free(sample);
    return 0;
}

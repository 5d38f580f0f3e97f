/* Reads samples. They may have come through a file or shared memory, so only the size
 * is trusted. */
#include "sample/record.h"

static size_t places_offset(const pcslot_sample *sample)
{
    return pcs_sample_size(sample->stack_word_count, sample->frame_count, 0);
}

static bool is_whole(const pcslot_sample *sample)
{
    return pcs_is_word(sample) && sample->size >= sizeof *sample &&
           places_offset(sample) <= sample->size;
}

pcslot_status pcs_sample_get_frame(const pcslot_sample *sample, size_t index,
                                   pcslot_sample_frame *frame)
{
    if (!is_whole(sample) || !frame || frame->size < sizeof *frame)
        return PCSLOT_ERR_INVALID;
    if (index >= sample->frame_count)
        return PCSLOT_END;
    const struct pcs_sample_frame *stored = &pcs_sample_frames(sample)[index];
    pcslot_sample_frame result = {.size = frame->size,
                                  .pc = stored->pc,
                                  .kind = (pcslot_frame_kind)stored->kind,
                                  .flags = stored->flags};
    if (stored->place != PCS_NO_PLACE) {
        size_t offset = places_offset(sample) + stored->place;
        /* The last place's padding ends every name. */
        if (offset % PCS_WORD || offset + sizeof(struct pcs_place) >= sample->size ||
            ((const char *)sample)[sample->size - 1])
            return PCSLOT_ERR_INVALID;
        const struct pcs_place *place = (const void *)((const char *)sample + offset);
        result.base = place->base;
        result.code = place->code;
        result.name = place->name;
    }
    *frame = result;
    return PCSLOT_OK;
}

pcslot_status pcs_sample_get_stack(const pcslot_sample *sample, uintptr_t *words, size_t max,
                                   size_t *count)
{
    if (!is_whole(sample) || !count || (max && !words))
        return PCSLOT_ERR_INVALID;
    *count = max < sample->stack_word_count ? max : sample->stack_word_count;
    if (*count)
        memcpy(words, pcs_sample_words(sample), *count * PCS_WORD);
    return PCSLOT_OK;
}

/* Takes a sample of an interrupted thread, delivers it, and keeps the counts. It takes no lock. */
#include "sample/sampler.h"

PCS_THREAD_LOCAL _Atomic uint32_t pcs_tag;

uint32_t pcs_thread_set_tag(uint32_t tag)
{
    uint32_t previous = PCS_RELAXED(&PCS_OWN(pcs_tag));
    PCS_SIGNAL_FENCE();
    PCS_SET_RELAXED(&PCS_OWN(pcs_tag), tag);
    PCS_SIGNAL_FENCE();
    return previous;
}

/* The lowest free one, which is likely to be in the cache. PCS_DESKS if there is none. */
static unsigned take_desk(pcslot_sampler *sampler)
{
    for (unsigned word = 0; word < PCS_COUNT(sampler->busy_desks); word++) {
        uint64_t busy = PCS_RELAXED(&sampler->busy_desks[word]);
        while (~busy) {
            unsigned bit = (unsigned)__builtin_ctzll(~busy);
            if (atomic_compare_exchange_weak(&sampler->busy_desks[word], &busy,
                                             busy | (uint64_t)1 << bit))
                return word * 64 + bit;
        }
    }
    return PCS_DESKS;
}

static void lose(pcslot_sampler *sampler, _Atomic uint64_t *counter, pcslot_status reason)
{
    pcs_tally(counter, 1);
    if (sampler->options.on_loss)
        sampler->options.on_loss(reason, sampler->options.data);
}

static void deliver(pcslot_sampler *sampler, const pcslot_sample *sample)
{
    const pcslot_sampler_options *options = &sampler->options;
    pcslot_status status;
    if (options->on_sample)
        status = options->on_sample(sample, options->data);
    else
        status = pcs_ring_write(&sampler->ring, sample, sample->size) ? 0 : PCSLOT_ERR_LIMIT;
    if (status < 0) {
        lose(sampler, &sampler->overflowed, PCSLOT_ERR_LIMIT);
        return;
    }
    pcs_tally(&sampler->samples, 1);
    if (sample->status != PCSLOT_END)
        pcs_tally(&sampler->truncated, 1);
    if (status == PCSLOT_END)
        sampler->silenced = true;
}

void pcs_sampler_take(pcslot_sampler *sampler, struct pcs_capture *request)
{
    unsigned desk = take_desk(sampler);
    pcs_ring_prefetch(&sampler->ring);
    if (desk == PCS_DESKS) {
        lose(sampler, &sampler->overflowed, PCSLOT_ERR_LIMIT);
        return;
    }
    pcslot_sample *sample = (pcslot_sample *)(sampler->desks + desk * sampler->desk_size);
    request->max_frames = sampler->options.max_frames;
    request->stack_words = sampler->options.stack_words;
    request->managed_only = sampler->options.flags & PCSLOT_SAMPLER_MANAGED_ONLY;
    if (pcs_sample_capture(request, sample))
        deliver(sampler, sample);
    else
        lose(sampler, &sampler->dropped, PCSLOT_ERR_FAULT);
    atomic_fetch_and(&sampler->busy_desks[desk / 64], ~((uint64_t)1 << desk % 64));
}

void pcs_sampler_skip(pcslot_sampler *sampler)
{
    lose(sampler, &sampler->skipped, PCSLOT_ERR_BUSY);
}

/* A silenced sampler closes its probes. If the latch is taken, the next interruption tries again.
 */
bool pcs_sampler_is_listening(pcslot_sampler *sampler)
{
    if (PCS_LIKELY(!sampler->silenced))
        return true;
    if (pcs_os_latch_try(&sampler->latch)) {
        if (sampler->silenced)
            pcs_targets_disarm(&sampler->targets);
        pcs_os_latch_give(&sampler->latch);
    }
    return false;
}

/* What a mixer's ranks exchange about each source. */
#include <inttypes.h>

#include "base/error.h"
#include "mix/mixer.h"

/* What one rank tells the others about one source. */
typedef union bh_source_message {
    struct {
        double weight;
        int64_t length;
        int64_t on_end;
    };
    bh_losses losses;
} message;

static message *message_of(const bh_mixer *mixer, int32_t rank, size_t source) {
    return &mixer->messages[(size_t)rank * mixer->set.count + source];
}

static message *outgoing(const bh_mixer *mixer, size_t source) {
    return message_of(mixer, mixer->runner.ranks.transport.ranks, source);
}

bool bh_mixer_make_messages(bh_mixer *mixer) {
    const size_t count = ((size_t)mixer->runner.ranks.transport.ranks + 1) * mixer->set.count;
    mixer->messages = bh_alloc_zeroed(&mixer->runner.heap, count * sizeof(message));
    return mixer->messages != NULL;
}

static bh_status exchange(bh_mixer *mixer) {
    return bh_ranks_gather(&mixer->runner.ranks, outgoing(mixer, 0), mixer->messages,
                           mixer->set.count * sizeof(message), &mixer->runner.error);
}

/* ---- Opening --------------------------------------------------------------------------------- */

static const char *difference(const message *a, const message *b) {
    if (a->weight != b->weight)
        return "the weight";
    if (a->on_end != b->on_end)
        return "on_end";
    return (a->length < 0) != (b->length < 0) ? "knowing the length" : NULL;
}

static bh_status agree_on_source(bh_mixer *mixer, size_t index) {
    bh_source *source = &mixer->set.sources[index];
    int64_t longest = source->length;
    for (int32_t rank = 0; rank < mixer->runner.ranks.transport.ranks; rank++) {
        const message *theirs = message_of(mixer, rank, index);
        const char *differing = difference(message_of(mixer, 0, index), theirs);
        if (differing)
            return BH_FAIL(&mixer->runner.error, BH_ERROR_RANKS,
                           "ranks 0 and %d differ in %s of source '%s'", rank, differing,
                           source->name);
        source->length = theirs->length < source->length ? theirs->length : source->length;
        longest = theirs->length > longest ? theirs->length : longest;
    }
    if (longest > source->length && source->on_end != BH_ON_END_CYCLE)
        bh_events_warn(&mixer->runner.events,
                       "source '%s' has %" PRId64 " batches on one rank and %" PRId64
                       " on another, so all take %" PRId64,
                       source->name, longest, source->length, source->length);
    return BH_OK;
}

bh_status bh_mixer_agree_on_sources(bh_mixer *mixer) {
    const bh_source_set *set = &mixer->set;
    for (size_t i = 0; i < set->count; i++) {
        const bh_source *source = &set->sources[i];
        message *mine = outgoing(mixer, i);
        mine->weight = source->given_weight;
        mine->length = source->length;
        mine->on_end = source->on_end;
    }
    BH_TRY(exchange(mixer));
    for (size_t i = 0; i < set->count; i++)
        BH_TRY(agree_on_source(mixer, i));
    return BH_OK;
}

/* ---- Later ----------------------------------------------------------------------------------- */

bh_status bh_mixer_pool_losses(bh_mixer *mixer) {
    bh_source_set *set = &mixer->set;
    for (size_t i = 0; i < set->count; i++)
        outgoing(mixer, i)->losses = set->sources[i].own;
    BH_TRY(exchange(mixer));
    for (size_t i = 0; i < set->count; i++) {
        bh_source *source = &set->sources[i];
        for (int32_t rank = 0; rank < mixer->runner.ranks.transport.ranks; rank++)
            source->pooled = bh_losses_join(source->pooled, message_of(mixer, rank, i)->losses);
        source->own = (bh_losses){0};
    }
    mixer->synced_step = set->step;
    return BH_OK;
}

bh_status bh_mixer_sync(bh_mixer *mixer) {
    BH_TRY(bh_runner_vote_on_position(&mixer->runner, (bh_ballot){.occasion = BH_OCCASION_SYNC}));
    return bh_mixer_pool_losses(mixer);
}

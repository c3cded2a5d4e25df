/* Having the policy set the weights. They are made beside those in force, and take their place in
 * one step that cannot fail. */
#include "base/error.h"
#include "mix/journal.h"

typedef struct weighing {
    bh_mixer *mixer;
    bh_succession succession;
    double *weights;
    bh_remains remains;
} weighing;

static bh_status propose(void *job, const bh_run *run, uint64_t *digest) {
    weighing *next = job;
    bh_mixer *mixer = next->mixer;
    const bh_mix_context context = {&mixer->blend, &mixer->state};
    BH_TRY(mixer->runner->weigh(run, &context, next->weights, &next->remains, &mixer->error));
    *digest = bh_hash(0, next->weights, mixer->blend.count * sizeof *next->weights);
    return BH_OK;
}

/* If every source with a weight has run out, those that the host gave are all there is. */
static bh_status keep_weights(void *job, uint64_t *digest) {
    weighing *next = job;
    const bh_blend *blend = &next->mixer->blend;
    const bool usable = bh_blend_has_weight(blend);
    for (size_t i = 0; i < blend->count; i++)
        next->weights[i] = usable ? blend->sources[i].weight : blend->sources[i].given_weight;
    *digest = bh_hash(0, next->weights, blend->count * sizeof *next->weights);
    return BH_OK;
}

static void discard(void *job) {
    bh_remains_clear(&((weighing *)job)->remains);
}

static void commit(bh_mixer *mixer, weighing *next) {
    bh_blend *blend = &mixer->blend;
    const bool decided = next->succession.author != NULL;
    for (size_t i = 0; i < blend->count; i++) {
        bh_source *source = &blend->sources[i];
        source->loss = bh_losses_mean(source->pooled, source->loss);
        source->weight = next->weights[i];
    }
    if (decided) {
        bh_state_clear(&mixer->state);
        mixer->state = next->remains.state;
        next->remains.state = (bh_state){0};
    }
    blend->weighings++;
    blend->weighed_at = blend->step;
    bh_steward_commit(&mixer->steward, &next->succession);
    bh_mix_journal_weights(mixer, next->remains.log);
    for (size_t i = 0; i < blend->count; i++)
        blend->sources[i].pooled = (bh_losses){0};
}

static bh_status weigh(bh_mixer *mixer, weighing *next, bh_status status) {
    bh_steward *steward = &mixer->steward;
    if (status == BH_OK)
        status = next->weights ? bh_steward_look(steward, &next->succession)
                               : BH_FAIL_MEMORY(&mixer->error, "weighing the sources");
    BH_TRY(bh_mixer_stand(mixer, (bh_ballot){.occasion = BH_OCCASION_DRAW, .status = status}));
    BH_TRY(bh_mixer_pool_losses(mixer));
    BH_TRY(bh_steward_share(steward, BH_OK, &next->succession));
    const bh_attempt attempt = {propose,
                                discard,
                                keep_weights,
                                next,
                                "the weights of the policy",
                                "mix_fallback",
                                "the policy failed, so the sources keep their weights"};
    BH_TRY(bh_steward_choose(steward, &next->succession, attempt));
    commit(mixer, next);
    return BH_OK;
}

bh_status bh_mixer_weigh(bh_mixer *mixer, bh_status status) {
    weighing next = {
        .mixer = mixer,
        .succession.turn = mixer->blend.weighings + 1,
        .weights = bh_alloc(&mixer->heap, mixer->blend.count * sizeof(double)),
    };
    status = weigh(mixer, &next, status);
    discard(&next);
    bh_succession_close(&next.succession);
    bh_free(next.weights);
    return status;
}

bh_status bh_mixer_reload(bh_mixer *mixer, const char *policy, const char *policy_source,
                          const char *params) {
    if (!mixer->scripted)
        return BH_FAIL(&mixer->error, BH_ERROR_ORDER,
                       "this mixer has constant weights, and its ranks never meet to change them: "
                       "open it with a policy");
    return bh_steward_reload(&mixer->steward, policy, policy_source, params);
}

/* The mixer's steps in a decision (runner/decision.c): having the policy set the weights. */
#include "base/error.h"
#include "mix/mixer.h"

typedef struct weighing {
    bh_decision decision;
    double *weights;
} weighing;

static bh_status pool_losses(void *self, void *decision) {
    (void)decision;
    return bh_mixer_pool_losses(self);
}

static void set_digest(const bh_mixer *mixer, weighing *next) {
    next->decision.digest = bh_hash(0, next->weights, mixer->set.count * sizeof *next->weights);
}

static bh_status propose(void *self, void *decision, const bh_script_call *call) {
    bh_mixer *mixer = self;
    weighing *next = decision;
    BH_TRY(bh_script_weigh(call, &mixer->set, next->weights, &next->decision.output,
                           &mixer->runner.error));
    set_digest(mixer, next);
    return BH_OK;
}

/* If every source with a weight has run out, those that the host gave are all there is. */
static bh_status keep_weights(void *self, void *decision) {
    const bh_mixer *mixer = self;
    weighing *next = decision;
    const bh_source_set *set = &mixer->set;
    const bool usable = bh_source_set_has_weight(set);
    for (size_t i = 0; i < set->count; i++)
        next->weights[i] = usable ? set->sources[i].weight : set->sources[i].given_weight;
    set_digest(mixer, next);
    return BH_OK;
}

static void commit(void *self, void *decision) {
    bh_mixer *mixer = self;
    const weighing *next = decision;
    bh_source_set *set = &mixer->set;
    for (size_t i = 0; i < set->count; i++) {
        bh_source *source = &set->sources[i];
        source->loss = bh_losses_mean(source->pooled, source->loss);
        source->weight = next->weights[i];
    }
    set->weighings++;
    set->weighed_at = set->step;
    bh_mixer_log_weights(mixer, next->decision.output.log);
    for (size_t i = 0; i < set->count; i++)
        set->sources[i].pooled = (bh_losses){0};
}

const bh_decision_steps bh_mixer_decision = {
    .occasion = BH_OCCASION_DRAW,
    .turn_name = "weighing",
    .proposal = "the weights of the policy",
    .fallback_warning = "the policy failed, so the sources keep their weights",
    .prepare = pool_losses,
    .propose = propose,
    .fall_back = keep_weights,
    .commit = commit,
};

bh_status bh_mixer_weigh(bh_mixer *mixer, bh_status status) {
    bh_runner *runner = &mixer->runner;
    weighing next = {
        .decision.turn = mixer->set.weighings + 1,
        .weights = bh_alloc(&runner->heap, mixer->set.count * sizeof(double)),
    };
    if (status == BH_OK && !next.weights)
        status = BH_FAIL_MEMORY(&runner->error, "weighing the sources");
    status = bh_runner_decide(runner, status, &next.decision);
    bh_free(next.weights);
    return status;
}

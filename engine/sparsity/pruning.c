/* How the mask changes: the weight pruner's steps in a decision (runner/decision.c), and narrowing.
 */
#include "base/clock.h"
#include "base/error.h"
#include "sparsity/sparsity.h"

typedef struct next_round {
    bh_decision decision;
    bh_mask *survivors;
    double began;
} next_round;

static bh_status check_survivors(const bh_script_call *call, const bh_round_context *context,
                                 const next_round *next, bh_error *error) {
    const bh_weight_mask *mask = context->mask;
    const char *name = call->script->name;
    const int line = next->decision.output.line;
    for (size_t word = 0; word < bh_mask_word_count(&mask->domain); word++) {
        const uint64_t revived = next->survivors->words[word] & ~mask->bits->words[word];
        if (!revived)
            continue;
        const size_t id = 64 * word + (size_t)__builtin_ctzll(revived);
        const bh_slot *slot = &mask->shapes.slots[bh_shapes_locate(&mask->shapes, id)];
        return BH_FAIL(error, BH_ERROR_POLICY,
                       "%s:%d: prune() brought back weight %zu of tensor '%.200s': choose within "
                       "ctx.remaining",
                       name, line, id - slot->first, slot->name);
    }
    if (next->survivors->count != context->target)
        return BH_FAIL(error, BH_ERROR_POLICY,
                       "%s:%d: prune() left %zu weights, but ctx.target is %zu", name, line,
                       next->survivors->count, context->target);
    return BH_OK;
}

static bh_status propose(void *self, void *decision, const bh_script_call *call) {
    bh_sparsity *sparsity = self;
    next_round *next = decision;
    bh_error *error = &sparsity->runner.error;
    const bh_round_context context = {
        .round = next->decision.turn,
        .rounds = sparsity->rounds.last,
        .target = sparsity->rounds.outcomes[next->decision.turn].remaining,
        .mask = &sparsity->mask,
        .model = &sparsity->model,
        .scores = &sparsity->scores,
    };
    BH_TRY(bh_script_prune(call, &context, &next->survivors, &next->decision.output, error));
    BH_TRY(check_survivors(call, &context, next, error));
    next->decision.digest = bh_sparsity_digest(sparsity, next->survivors);
    return BH_OK;
}

/* A pruned weight never comes back, so no other rule may stand in. A later round catches up. */
static bh_status prune_nothing(void *self, void *decision) {
    const bh_sparsity *sparsity = self;
    next_round *next = decision;
    next->survivors = bh_mask_retain(sparsity->mask.bits);
    next->decision.digest = bh_sparsity_digest(sparsity, next->survivors);
    return BH_OK;
}

static void discard(void *decision) {
    next_round *next = decision;
    bh_mask_release(next->survivors);
    next->survivors = NULL;
}

static void commit(void *self, void *decision) {
    bh_sparsity *sparsity = self;
    next_round *next = decision;
    bh_mask *before = sparsity->mask.bits;
    const double cutoff = bh_view_cut(&sparsity->mask, sparsity->model.loans, next->survivors);
    bh_outcome *outcome = &sparsity->rounds.outcomes[++sparsity->rounds.current];
    outcome->remaining = next->survivors->count;
    outcome->cutoff = next->survivors->count < before->count ? cutoff : NAN;
    sparsity->mask.bits = bh_mask_retain(next->survivors);
    bh_sparsity_log_prune(sparsity, before, bh_clock() - next->began, next->decision.output.log);
    bh_mask_release(before);
}

const bh_decision_steps bh_sparsity_decision = {
    .occasion = BH_OCCASION_PLAN,
    .turn_name = "round",
    .proposal = "the weights that the policy left",
    .fallback_warning = "the policy failed, so this round prunes nothing",
    .propose = propose,
    .fall_back = prune_nothing,
    .discard = discard,
    .commit = commit,
};

static bh_status check_ready(bh_sparsity *sparsity) {
    const bh_model *model = &sparsity->model;
    bh_error *error = &sparsity->runner.error;
    BH_TRY(bh_model_require(model, model->chosen, "prune", error));
    BH_TRY(bh_model_check_apart(model, &sparsity->runner.heap, error));
    const size_t id = bh_view_find_nan(&sparsity->mask, model->loans);
    if (id == SIZE_MAX)
        return bh_scores_check(&sparsity->scores, &sparsity->mask, error);
    const bh_slot *slot = &model->shapes.slots[bh_shapes_locate(&model->shapes, id)];
    return BH_FAIL(error, BH_ERROR_ARGUMENT, "cannot prune: weight %zu of tensor '%.200s' is NaN",
                   id - slot->first, slot->name);
}

static bh_status prune(bh_sparsity *sparsity) {
    bh_runner *runner = &sparsity->runner;
    if (sparsity->rounds.current == sparsity->rounds.last) {
        BH_TRY(bh_runner_vote_on_position(runner, (bh_ballot){.occasion = BH_OCCASION_PLAN}));
        return BH_DONE;
    }
    next_round next = {.decision.turn = sparsity->rounds.current + 1, .began = bh_clock()};
    return bh_runner_decide(runner, check_ready(sparsity), &next.decision);
}

bh_status bh_sparsity_prune(bh_sparsity *sparsity) {
    const bh_status status = prune(sparsity);
    bh_scores_clear(&sparsity->scores);
    return status;
}

bh_status bh_sparsity_narrow(bh_sparsity *sparsity, const bh_weight_mask *mask) {
    bh_weight_mask *own = &sparsity->mask;
    if (!mask)
        return BH_FAIL(&sparsity->runner.error, BH_ERROR_ARGUMENT, "the mask is NULL");
    BH_TRY(bh_shapes_fit(&own->shapes, "the pruned part of the model", &mask->shapes, "the mask",
                         &sparsity->runner.error));
    bh_mask *narrowed = bh_combined_bits(&own->domain, own, mask, BH_COMBINE_BOTH);
    if (!narrowed)
        return BH_FAIL_MEMORY(&sparsity->runner.error, "taking the mask");
    bh_mask *before = own->bits;
    own->bits = narrowed;
    bh_rounds_catch_up(&sparsity->rounds, narrowed->count);
    bh_sparsity_log_narrow(sparsity, before);
    bh_mask_release(before);
    return BH_OK;
}

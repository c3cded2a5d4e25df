/* How the mask changes. A round is prepared beside the model, and reaches the mask and the tensors
 * in one step that cannot fail. */
#include <fenv.h>

#include "base/clock.h"
#include "base/error.h"
#include "sparsity/journal.h"

typedef struct turn {
    bh_sparsity *sparsity;
    bh_succession succession;
    bh_survivors survivors;
} turn;

static bh_status check_survivors(const bh_run *run, const bh_round_context *context,
                                 const bh_survivors *survivors, bh_error *error) {
    const bh_weight_mask *mask = context->mask;
    for (size_t word = 0; word < bh_mask_word_count(&mask->domain); word++) {
        const uint64_t revived = survivors->bits->words[word] & ~mask->bits->words[word];
        if (!revived)
            continue;
        const size_t id = 64 * word + (size_t)__builtin_ctzll(revived);
        const bh_slot *slot = &mask->shapes.slots[bh_shapes_locate(&mask->shapes, id)];
        return BH_FAIL(error, BH_ERROR_POLICY,
                       "%s:%d: prune() brought back weight %zu of tensor '%.200s': choose within "
                       "ctx.remaining",
                       run->script->name, survivors->remains.line, id - slot->first, slot->name);
    }
    if (survivors->bits->count != context->target)
        return BH_FAIL(error, BH_ERROR_POLICY,
                       "%s:%d: prune() left %zu weights, but ctx.target is %zu", run->script->name,
                       survivors->remains.line, survivors->bits->count, context->target);
    return BH_OK;
}

/* Ranks compare it, and a single process need not work it out. */
static uint64_t digest_for_ranks(const bh_sparsity *sparsity, const bh_mask *bits) {
    return sparsity->team.transport.ranks > 1 ? bh_mask_hash(0, bits) : 0;
}

static bh_status propose(void *job, const bh_run *run, uint64_t *digest) {
    turn *next = job;
    bh_sparsity *sparsity = next->sparsity;
    const bh_round_context context = {
        .round = next->succession.turn,
        .rounds = sparsity->rounds.last,
        .target = sparsity->rounds.outcomes[next->succession.turn].remaining,
        .mask = &sparsity->mask,
        .model = &sparsity->model,
        .scores = &sparsity->scores,
        .state = &sparsity->state,
    };
    BH_TRY(sparsity->runner->prune(run, &context, &next->survivors, &sparsity->error));
    BH_TRY(check_survivors(run, &context, &next->survivors, &sparsity->error));
    *digest = digest_for_ranks(sparsity, next->survivors.bits);
    return BH_OK;
}

/* A pruned weight never comes back, so no other rule may stand in. A later round catches up. */
static bh_status prune_nothing(void *job, uint64_t *digest) {
    turn *next = job;
    next->survivors.bits = bh_mask_retain(next->sparsity->mask.bits);
    *digest = digest_for_ranks(next->sparsity, next->survivors.bits);
    return BH_OK;
}

static void discard(void *job) {
    bh_survivors *survivors = &((turn *)job)->survivors;
    bh_mask_release(survivors->bits);
    survivors->bits = NULL;
    bh_remains_clear(&survivors->remains);
}

static bh_status check_ready(bh_sparsity *sparsity, bh_succession *succession) {
    const bh_model *model = &sparsity->model;
    bh_error *error = &sparsity->error;
    BH_TRY(bh_steward_look(&sparsity->steward, succession));
    BH_TRY(bh_model_require(model, model->chosen, "prune", error));
    BH_TRY(bh_model_check_apart(model, &sparsity->heap, error));
    const size_t id = bh_view_find_nan(&sparsity->mask, model->loans);
    if (id == SIZE_MAX)
        return bh_scores_check(&sparsity->scores, &sparsity->mask, error);
    const bh_slot *slot = &model->shapes.slots[bh_shapes_locate(&model->shapes, id)];
    return BH_FAIL(error, BH_ERROR_ARGUMENT, "cannot prune: weight %zu of tensor '%.200s' is NaN",
                   id - slot->first, slot->name);
}

/* That all ranks stand at the same place of the same run. */
static bh_status stand_together(bh_sparsity *sparsity, bh_status status) {
    const bh_ballot ballot = {
        .occasion = BH_OCCASION_PLAN,
        .status = status,
        .facts =
            {
                BH_COUNT_FACT("the round", sparsity->rounds.current),
                BH_HASH_FACT("the mask", digest_for_ranks(sparsity, sparsity->mask.bits)),
                BH_STEWARD_FACTS(&sparsity->steward),
            },
    };
    return bh_team_vote(&sparsity->team, &ballot, &sparsity->error);
}

/* Leaves the old bits in the survivors' place. */
static void commit(bh_sparsity *sparsity, turn *next) {
    bh_survivors *survivors = &next->survivors;
    bh_mask *before = sparsity->mask.bits;
    const double cutoff = bh_view_cut(&sparsity->mask, sparsity->model.loans, survivors->bits);
    sparsity->rounds.current++;
    bh_outcome *outcome = &sparsity->rounds.outcomes[sparsity->rounds.current];
    outcome->remaining = survivors->bits->count;
    outcome->cutoff = survivors->bits->count < before->count ? cutoff : NAN;
    sparsity->mask.bits = survivors->bits;
    survivors->bits = before;
    if (next->succession.author) {
        bh_state_clear(&sparsity->state);
        sparsity->state = survivors->remains.state;
        survivors->remains.state = (bh_state){0};
    }
    bh_steward_commit(&sparsity->steward, &next->succession);
}

static bh_status take_turn(bh_sparsity *sparsity, turn *next) {
    const double began = bh_clock();
    if (sparsity->rounds.current == sparsity->rounds.last) {
        BH_TRY(stand_together(sparsity, BH_OK));
        return BH_DONE;
    }
    BH_TRY(stand_together(sparsity, check_ready(sparsity, &next->succession)));
    BH_TRY(bh_steward_share(&sparsity->steward, BH_OK, &next->succession));
    const bh_attempt attempt = {propose,
                                discard,
                                prune_nothing,
                                next,
                                "the weights that the policy left",
                                "sparsity_fallback",
                                "the policy failed, so this round prunes nothing"};
    BH_TRY(bh_steward_choose(&sparsity->steward, &next->succession, attempt));
    commit(sparsity, next);
    bh_tell_prune(sparsity, next->survivors.bits, bh_clock() - began, next->survivors.remains.log);
    return BH_OK;
}

bh_status bh_sparsity_prune(bh_sparsity *sparsity) {
    /* A host that flushes denormals or rounds differently must still get the same mask. */
    fenv_t host_environment;
    fegetenv(&host_environment);
    fesetenv(FE_DFL_ENV);
    turn next = {.sparsity = sparsity, .succession.turn = sparsity->rounds.current + 1};
    const bh_status status = take_turn(sparsity, &next);
    discard(&next);
    bh_succession_close(&next.succession);
    bh_scores_clear(&sparsity->scores);
    fesetenv(&host_environment);
    return status;
}

bh_status bh_sparsity_narrow(bh_sparsity *sparsity, const bh_weight_mask *mask) {
    bh_weight_mask *own = &sparsity->mask;
    if (!mask)
        return BH_FAIL(&sparsity->error, BH_ERROR_ARGUMENT, "the mask is NULL");
    BH_TRY(bh_shapes_fit(&own->shapes, "the pruned part of the model", &mask->shapes, "the mask",
                         &sparsity->error));
    bh_mask *narrowed = bh_combined_bits(&own->domain, own, mask, BH_COMBINE_BOTH);
    if (!narrowed)
        return BH_FAIL_MEMORY(&sparsity->error, "taking the mask");
    bh_mask *before = own->bits;
    own->bits = narrowed;
    bh_rounds_catch_up(&sparsity->rounds, narrowed->count);
    bh_tell_narrow(sparsity, before);
    bh_mask_release(before);
    return BH_OK;
}

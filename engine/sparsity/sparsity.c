/* A weight pruner's life, and all that a host may ask of it between rounds. */

#include "sparsity/sparsity.h"

#include <inttypes.h>
#include <string.h>

#include "base/error.h"
#include "base/sized.h"
#include "base/smaller.h"
#include "sparsity/kernels.h"

/* ---- Opening and closing --------------------------------------------------------------------- */

void bh_sparsity_config_init(bh_sparsity_config *config, size_t size) {
    const bh_sparsity_config defaults = {.size = size,
                                         .final_share = 0.1,
                                         .rounds = 10,
                                         .watch = true,
                                         .threads = 1,
                                         .on_error = BH_ON_ERROR_RECOVER};
    memset(config, 0, size);
    memcpy(config, &defaults, bh_smaller(size, sizeof defaults));
}

static bh_status open_mask(bh_sparsity *sparsity, const bh_sparsity_config *config) {
    bh_weight_mask *mask = &sparsity->mask;
    bh_error *error = &sparsity->runner.error;
    if (config->threads < 1 || config->threads > BH_MAX_THREADS)
        return BH_FAIL(error, BH_ERROR_ARGUMENT, "threads must be from 1 to %d, not %d",
                       BH_MAX_THREADS, config->threads);
    BH_TRY(bh_shapes_copy(&mask->shapes, &sparsity->runner.heap, &sparsity->model.shapes,
                          sparsity->model.chosen, error));
    BH_TRY(bh_rounds_open(&sparsity->rounds, &sparsity->runner.heap, mask->shapes.weights,
                          config->final_share, config->rounds, error));
    mask->domain = bh_domain_make(&sparsity->runner.heap, mask->shapes.weights, config->threads,
                                  config->scalar_only);
    mask->domain.ties_by_id = true;
    mask->bits = bh_mask_all(&mask->domain);
    return mask->bits ? BH_OK : BH_FAIL_MEMORY(error, "making room for the mask");
}

static bh_status set_up(void *self, const void *given) {
    bh_sparsity *sparsity = self;
    const bh_sparsity_config *config = given;
    bh_runner *runner = &sparsity->runner;
    sparsity->lower_is_better = config->lower_is_better;
    runner->domain = &sparsity->mask.domain;
    BH_TRY(bh_model_open(&sparsity->model, &runner->heap, config, &runner->error));
    return open_mask(sparsity, config);
}

static bh_facts settings_facts(const void *self) {
    const bh_sparsity *sparsity = self;
    return (bh_facts){{
        BH_HASH_FACT("the chosen tensors", bh_shapes_hash(&sparsity->mask.shapes)),
        BH_REAL_FACT("the final share", sparsity->rounds.final_share),
        BH_COUNT_FACT("the number of rounds", sparsity->rounds.last),
        BH_COUNT_FACT("the seed", sparsity->runner.seed),
    }};
}

static bh_status start(void *self) {
    bh_sparsity_log_start(self);
    return BH_OK;
}

uint64_t bh_sparsity_digest(const bh_sparsity *sparsity, const bh_mask *bits) {
    return sparsity->runner.ranks.transport.ranks > 1 ? bh_mask_hash(0, bits) : 0;
}

static bh_facts position_facts(const void *self) {
    const bh_sparsity *sparsity = self;
    return (bh_facts){{
        BH_COUNT_FACT("the round", sparsity->rounds.current),
        BH_HASH_FACT("the mask", bh_sparsity_digest(sparsity, sparsity->mask.bits)),
    }};
}

static void close_sparsity(void *self) {
    bh_sparsity *sparsity = self;
    bh_rounds_close(&sparsity->rounds);
    bh_scores_clear(&sparsity->scores);
    bh_weight_mask_close(&sparsity->mask);
    bh_model_close(&sparsity->model);
}

const bh_job bh_sparsity_job = {
    .noun = "pruner",
    .size = sizeof(bh_sparsity),
    .event_prefix = "sparsity_",
    .hook = "prune",
    .builtins = bh_embedded_sparsity_policies,
    .default_policy = "magnitude",
    .set_up = set_up,
    .settings = settings_facts,
    .start = start,
    .position = position_facts,
    .close = close_sparsity,
    .decision = &bh_sparsity_decision,
    .checkpoint = &bh_sparsity_checkpoint,
};

bh_status bh_sparsity_open(const bh_sparsity_config *config, bh_sparsity **sparsity,
                           bh_error *error) {
    if (sparsity)
        *sparsity = NULL;
    bh_sparsity_config complete = BH_SPARSITY_CONFIG_INIT;
    BH_TRY(bh_sized_read(&complete, sizeof complete, config, "bh_sparsity_config", error));
    return bh_runner_open(&bh_sparsity_job, BH_RUNNER_CONFIG(complete, complete.watch), &complete,
                          (void **)sparsity, error);
}

void bh_sparsity_close(bh_sparsity *sparsity) {
    bh_runner_close((bh_runner *)sparsity);
}

const bh_error *bh_sparsity_error(const bh_sparsity *sparsity) {
    return &sparsity->runner.error;
}

bh_status bh_sparsity_reload(bh_sparsity *sparsity, const char *policy, const char *policy_source,
                             const char *params) {
    return bh_runner_reload(&sparsity->runner, policy, policy_source, params);
}

bh_status bh_sparsity_measure(bh_sparsity *sparsity, bh_sparsity_stats *stats) {
    BH_TRY(bh_sized_check(stats, "bh_sparsity_stats", &sparsity->runner.error));
    const bh_model *model = &sparsity->model;
    const bh_sparsity_stats now = {
        .memory_bytes = (int64_t)sparsity->runner.heap.bytes,
        .peak_memory_bytes = (int64_t)sparsity->runner.heap.peak_bytes,
        .snapshot_bytes = model->snapshot ? (int64_t)bh_model_total_bytes(model) : 0,
        .has_snapshot = model->snapshot != NULL,
    };
    bh_sized_write(stats, &now, sizeof now);
    return BH_OK;
}

/* ---- The tensors ----------------------------------------------------------------------------- */

bh_status bh_sparsity_move(bh_sparsity *sparsity, const bh_tensor *tensor) {
    return bh_model_move(&sparsity->model, tensor, &sparsity->runner.error);
}

bh_status bh_sparsity_attach(bh_sparsity *sparsity, const char *column, const bh_tensor *part) {
    return bh_scores_attach(&sparsity->scores, &sparsity->mask, column, part,
                            &sparsity->runner.error);
}

const bh_weight_mask *bh_sparsity_mask(const bh_sparsity *sparsity) {
    return &sparsity->mask;
}

bh_status bh_sparsity_apply(bh_sparsity *sparsity) {
    const bh_weight_mask *mask = &sparsity->mask;
    const bh_loan *loans = sparsity->model.loans;
    BH_TRY(bh_model_require(&sparsity->model, mask->shapes.count, "apply the mask",
                            &sparsity->runner.error));
    for (size_t i = 0; i < mask->shapes.count; i++)
        if (mask->shapes.slots[i].count > 0)
            bh_tensor_kernels_of(&mask->domain)
                ->keep(loans[i].values, loans[i].dtype,
                       bh_slot_bits(mask->bits, &mask->shapes.slots[i]), NULL);
    return BH_OK;
}

bh_status bh_sparsity_snapshot(bh_sparsity *sparsity) {
    bh_model *model = &sparsity->model;
    BH_TRY(
        bh_model_require(model, model->shapes.count, "take a snapshot", &sparsity->runner.error));
    if (!model->snapshot)
        model->snapshot = bh_model_blank_snapshot(model, &sparsity->runner.heap);
    if (!model->snapshot)
        return BH_FAIL_MEMORY(&sparsity->runner.error, "taking a snapshot");
    bh_model_copy(model, model->snapshot, model->loans);
    return BH_OK;
}

bh_status bh_sparsity_rewind(bh_sparsity *sparsity) {
    const bh_model *model = &sparsity->model;
    if (!model->snapshot)
        return BH_FAIL(&sparsity->runner.error, BH_ERROR_ORDER,
                       "cannot rewind: no snapshot has been taken");
    BH_TRY(bh_model_require(model, model->shapes.count, "rewind", &sparsity->runner.error));
    bh_model_copy(model, model->loans, model->snapshot);
    return bh_sparsity_apply(sparsity);
}

/* ---- Results --------------------------------------------------------------------------------- */

/* Resolves BH_CURRENT_ROUND. */
static bh_status check_round(bh_sparsity *sparsity, int64_t *round, int64_t last) {
    if (*round == BH_CURRENT_ROUND)
        *round = sparsity->rounds.current;
    if (*round < 0 || *round > last)
        return BH_FAIL(&sparsity->runner.error, BH_ERROR_ARGUMENT,
                       "the round must be from 0 to %" PRId64 ", not %" PRId64, last, *round);
    return BH_OK;
}

bh_status bh_sparsity_round(bh_sparsity *sparsity, int64_t round, bh_round *info) {
    BH_TRY(bh_sized_check(info, "bh_round", &sparsity->runner.error));
    BH_TRY(check_round(sparsity, &round, sparsity->rounds.last));
    const bh_outcome *outcome = &sparsity->rounds.outcomes[round];
    const bh_round found = {
        .round = round,
        .remaining = (int64_t)outcome->remaining,
        .share = (double)outcome->remaining / (double)sparsity->mask.shapes.weights,
        .cutoff = outcome->cutoff,
        .metric = outcome->metric,
    };
    bh_sized_write(info, &found, sizeof found);
    return BH_OK;
}

bh_status bh_sparsity_record(bh_sparsity *sparsity, int64_t round, double metric) {
    BH_TRY(check_round(sparsity, &round, sparsity->rounds.current));
    sparsity->rounds.outcomes[round].metric = isfinite(metric) ? metric : NAN;
    bh_sparsity_log_metric(sparsity, round);
    return BH_OK;
}

bh_status bh_sparsity_best(bh_sparsity *sparsity, double tolerance, bh_round *info) {
    if (!(tolerance >= 0))
        return BH_FAIL(&sparsity->runner.error, BH_ERROR_ARGUMENT,
                       "the tolerance must be at least 0, not %g", tolerance);
    const int64_t best = bh_rounds_best(&sparsity->rounds, sparsity->lower_is_better, tolerance);
    if (best < 0)
        return BH_FAIL(&sparsity->runner.error, BH_ERROR_ORDER,
                       "cannot choose a round: none has a metric yet");
    return bh_sparsity_round(sparsity, best, info);
}

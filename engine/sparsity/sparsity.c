/* A weight pruner's life, and all that a host may ask of it between rounds. */
#include "sparsity/sparsity.h"

#include <inttypes.h>
#include <string.h>

#include "base/error.h"
#include "base/sized.h"
#include "base/smaller.h"
#include "sparsity/journal.h"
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
    bh_error *error = &sparsity->error;
    if (config->threads < 1 || config->threads > BH_MAX_THREADS)
        return BH_FAIL(error, BH_ERROR_ARGUMENT, "threads must be from 1 to %d, not %d",
                       BH_MAX_THREADS, config->threads);
    BH_TRY(bh_shapes_copy(&mask->shapes, &sparsity->heap, &sparsity->model.shapes,
                          sparsity->model.chosen, error));
    BH_TRY(bh_rounds_open(&sparsity->rounds, &sparsity->heap, mask->shapes.weights,
                          config->final_share, config->rounds, error));
    mask->domain =
        bh_domain_make(&sparsity->heap, mask->shapes.weights, config->threads, config->scalar_only);
    mask->domain.ties_by_id = true;
    mask->bits = bh_mask_all(&mask->domain);
    return mask->bits ? BH_OK : BH_FAIL_MEMORY(error, "making room for the mask");
}

static bh_status open_steward(bh_sparsity *sparsity, const bh_sparsity_config *config) {
    bh_steward *steward = &sparsity->steward;
    *steward = (bh_steward){
        .kind = &sparsity->runner->kind,
        .domain = &sparsity->mask.domain,
        .team = &sparsity->team,
        .events = &sparsity->events,
        .error = &sparsity->error,
        .state = &sparsity->state,
        .turn_name = "round",
        .seed = config->seed,
        .limits = bh_default_limits(sparsity->mask.shapes.weights),
        .watch = config->watch,
        .on_error = config->on_error,
    };
    steward->limits.interrupt = config->interrupt;
    BH_TRY(bh_limits_adjust(&steward->limits, config->time_limit, config->memory_limit,
                            &sparsity->error));
    BH_TRY(bh_steward_open(steward, config->policy, config->policy_source, config->params));
    return config->resuming ? BH_OK : bh_steward_start(steward);
}

static bh_status set_up(bh_sparsity *sparsity, const bh_sparsity_config *config) {
    sparsity->lower_is_better = config->lower_is_better;
    sparsity->events = (bh_events){
        .heap = &sparsity->heap, .on_warning = config->on_warning, .user = config->user};
    BH_TRY(bh_model_open(&sparsity->model, &sparsity->heap, config, &sparsity->error));
    BH_TRY(open_mask(sparsity, config));
    BH_TRY(open_steward(sparsity, config));

    /* Last, so that a refused config leaves no file. */
    return bh_events_open(&sparsity->events,
                          bh_team_leads(&sparsity->team) ? config->event_log : NULL,
                          &sparsity->error);
}

static bh_status start(bh_sparsity *sparsity, const bh_sparsity_config *config) {
    BH_TRY(bh_team_open(&sparsity->team, &sparsity->heap, config->transport, config->sync_timeout,
                        &sparsity->error));
    const bh_status status = set_up(sparsity, config);
    const bh_ballot ballot = {
        .occasion = BH_OCCASION_OPEN,
        .status = status,
        .grace = bh_steward_grace(&sparsity->steward),
        .facts =
            {
                BH_HASH_FACT("the version of billhook", bh_hash_string(0, bh_version())),
                BH_HASH_FACT("the chosen tensors", bh_shapes_hash(&sparsity->mask.shapes)),
                BH_REAL_FACT("the final share", config->final_share),
                BH_COUNT_FACT("the number of rounds", config->rounds),
                BH_COUNT_FACT("the seed", config->seed),
                BH_COUNT_FACT("on_error", config->on_error),
                BH_STEWARD_FACTS(&sparsity->steward),
            },
    };
    BH_TRY(bh_team_vote(&sparsity->team, &ballot, &sparsity->error));
    sparsity->events.on_event = config->on_event;
    bh_tell_start(sparsity);
    return BH_OK;
}

bh_status bh_sparsity_create(const bh_sparsity_config *config, const bh_sparsity_runner *runner,
                             bh_sparsity **sparsity, bh_error *error) {
    if (sparsity)
        *sparsity = NULL;
    bh_sparsity_config complete = BH_SPARSITY_CONFIG_INIT;
    BH_TRY(bh_sized_read(&complete, sizeof complete, config, "bh_sparsity_config", error));
    bh_sparsity *fresh = sparsity ? bh_heap_owner_new(sizeof *fresh) : NULL;
    if (!fresh)
        return bh_team_decline(
            complete.transport, complete.sync_timeout,
            sparsity ? (bh_error){BH_ERROR_MEMORY, "out of memory while opening the pruner"}
                     : (bh_error){BH_ERROR_ARGUMENT, "the place for the new pruner is NULL"},
            error);
    fresh->runner = runner;
    const bh_status status = start(fresh, &complete);
    if (status == BH_OK) {
        *sparsity = fresh;
        return BH_OK;
    }
    if (error)
        *error = fresh->error;
    bh_sparsity_close(fresh);
    return status;
}

void bh_sparsity_close(bh_sparsity *sparsity) {
    if (!sparsity)
        return;
    bh_state_clear(&sparsity->state);
    bh_rounds_close(&sparsity->rounds);
    bh_scores_clear(&sparsity->scores);
    bh_weight_mask_close(&sparsity->mask);
    bh_model_close(&sparsity->model);
    bh_steward_close(&sparsity->steward);
    bh_team_close(&sparsity->team);
    bh_events_close(&sparsity->events);
    bh_heap_owner_free(sparsity);
}

const bh_error *bh_sparsity_error(const bh_sparsity *sparsity) {
    return &sparsity->error;
}

bh_status bh_sparsity_reload(bh_sparsity *sparsity, const char *policy, const char *policy_source,
                             const char *params) {
    return bh_steward_reload(&sparsity->steward, policy, policy_source, params);
}

bh_status bh_sparsity_measure(bh_sparsity *sparsity, bh_sparsity_stats *stats) {
    BH_TRY(bh_sized_check(stats, "bh_sparsity_stats", &sparsity->error));
    const bh_model *model = &sparsity->model;
    const bh_sparsity_stats now = {
        .memory_bytes = (int64_t)sparsity->heap.bytes,
        .peak_memory_bytes = (int64_t)sparsity->heap.peak_bytes,
        .snapshot_bytes = model->snapshot ? (int64_t)bh_model_total_bytes(model) : 0,
        .has_snapshot = model->snapshot != NULL,
    };
    bh_sized_write(stats, &now, sizeof now);
    return BH_OK;
}

/* ---- The tensors ----------------------------------------------------------------------------- */

bh_status bh_sparsity_move(bh_sparsity *sparsity, const bh_tensor *tensor) {
    return bh_model_move(&sparsity->model, tensor, &sparsity->error);
}

bh_status bh_sparsity_attach(bh_sparsity *sparsity, const char *column, const bh_tensor *part) {
    return bh_scores_attach(&sparsity->scores, &sparsity->mask, column, part, &sparsity->error);
}

const bh_weight_mask *bh_sparsity_mask(const bh_sparsity *sparsity) {
    return &sparsity->mask;
}

bh_status bh_sparsity_apply(bh_sparsity *sparsity) {
    const bh_weight_mask *mask = &sparsity->mask;
    const bh_loan *loans = sparsity->model.loans;
    BH_TRY(
        bh_model_require(&sparsity->model, mask->shapes.count, "apply the mask", &sparsity->error));
    for (size_t i = 0; i < mask->shapes.count; i++)
        if (mask->shapes.slots[i].count > 0)
            bh_tensor_kernels_of(&mask->domain)
                ->keep(loans[i].values, loans[i].dtype,
                       bh_slot_bits(mask->bits, &mask->shapes.slots[i]), NULL);
    return BH_OK;
}

bh_status bh_sparsity_snapshot(bh_sparsity *sparsity) {
    bh_model *model = &sparsity->model;
    BH_TRY(bh_model_require(model, model->shapes.count, "take a snapshot", &sparsity->error));
    if (!model->snapshot)
        model->snapshot = bh_model_blank_snapshot(model, &sparsity->heap);
    if (!model->snapshot)
        return BH_FAIL_MEMORY(&sparsity->error, "taking a snapshot");
    bh_model_copy(model, model->snapshot, model->loans);
    return BH_OK;
}

bh_status bh_sparsity_rewind(bh_sparsity *sparsity) {
    const bh_model *model = &sparsity->model;
    if (!model->snapshot)
        return BH_FAIL(&sparsity->error, BH_ERROR_ORDER,
                       "cannot rewind: no snapshot has been taken");
    BH_TRY(bh_model_require(model, model->shapes.count, "rewind", &sparsity->error));
    bh_model_copy(model, model->loans, model->snapshot);
    return bh_sparsity_apply(sparsity);
}

/* ---- Results --------------------------------------------------------------------------------- */

/* Resolves BH_CURRENT_ROUND. */
static bh_status check_round(bh_sparsity *sparsity, int64_t *round, int64_t last) {
    if (*round == BH_CURRENT_ROUND)
        *round = sparsity->rounds.current;
    if (*round < 0 || *round > last)
        return BH_FAIL(&sparsity->error, BH_ERROR_ARGUMENT,
                       "the round must be from 0 to %" PRId64 ", not %" PRId64, last, *round);
    return BH_OK;
}

bh_status bh_sparsity_round(bh_sparsity *sparsity, int64_t round, bh_round *info) {
    BH_TRY(bh_sized_check(info, "bh_round", &sparsity->error));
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
    bh_tell_metric(sparsity, round);
    return BH_OK;
}

bh_status bh_sparsity_best(bh_sparsity *sparsity, double tolerance, bh_round *info) {
    if (!(tolerance >= 0))
        return BH_FAIL(&sparsity->error, BH_ERROR_ARGUMENT,
                       "the tolerance must be at least 0, not %g", tolerance);
    const int64_t best = bh_rounds_best(&sparsity->rounds, sparsity->lower_is_better, tolerance);
    if (best < 0)
        return BH_FAIL(&sparsity->error, BH_ERROR_ORDER,
                       "cannot choose a round: none has a metric yet");
    return bh_sparsity_round(sparsity, best, info);
}

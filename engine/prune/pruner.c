/* A pruner's life, and the questions that a host may ask of it. */

#include "prune/pruner.h"

#include <inttypes.h>
#include <string.h>

#include "base/error.h"
#include "base/sized.h"
#include "billhook/samples.h"
#include "prune/tokens.h"

/* ---- The job --------------------------------------------------------------------------------- */

static bh_status set_up(void *self, const void *given) {
    bh_pruner *pruner = self;
    const bh_config *config = given;
    bh_runner *runner = &pruner->runner;
    bh_devices_init(&pruner->devices, &pruner->epoch_state, &pruner->reports);
    BH_TRY(bh_schedule_init(&pruner->epoch_state.schedule, config, &runner->error));
    BH_TRY(bh_settings_init(&pruner->settings, config, &runner->error));
    BH_TRY(bh_blocks_init(&pruner->blocks, &runner->heap, config, &runner->error));
    pruner->domain = bh_domain_make(&runner->heap, (size_t)config->samples, config->threads,
                                    config->scalar_only);
    runner->domain = &pruner->domain;

    const size_t channels = 1 + pruner->settings.signal_count;
    if (!bh_reports_open(&pruner->reports, &pruner->domain, channels) ||
        !bh_history_start(&pruner->epoch_state.history, &pruner->domain, channels))
        return BH_FAIL_MEMORY(&runner->error, "making room for the scores");
    return BH_OK;
}

static bh_facts settings_facts(const void *self) {
    const bh_pruner *pruner = self;
    const bh_settings *settings = &pruner->settings;
    const bh_schedule *schedule = &pruner->epoch_state.schedule;
    const size_t signal_bytes = settings->signal_count * sizeof *settings->signals;
    return (bh_facts){{
        BH_COUNT_FACT("the number of samples", schedule->samples),
        BH_COUNT_FACT("the seed", settings->seed),
        BH_COUNT_FACT("steps", schedule->steps),
        BH_COUNT_FACT("step_size", schedule->step_size),
        BH_COUNT_FACT("epochs", schedule->epochs),
        BH_COUNT_FACT("the samples of the unpruned run", schedule->unpruned),
        BH_REAL_FACT("save", schedule->save),
        BH_COUNT_FACT("the number of shards", settings->shards),
        BH_REAL_FACT("score_decay", settings->decay.factor),
        BH_COUNT_FACT("decay_from_zero", settings->decay.from_zero),
        BH_COUNT_FACT("normalize_weights", settings->normalize_weights),
        BH_HASH_FACT("their signals or covariate",
                     bh_hash(settings->covariate, settings->signals, signal_bytes)),
        BH_HASH_FACT("the dataset's fingerprint", bh_hash_string(0, settings->fingerprint)),
        BH_HASH_FACT("their blocks, lanes or window",
                     bh_lane_layout_hash(bh_blocks_hash(&pruner->blocks), &pruner->blocks.layout)),
    }};
}

static bh_status check_shards(bh_pruner *pruner) {
    bh_runner *runner = &pruner->runner;
    const bh_settings *settings = &pruner->settings;
    const int32_t ranks = runner->ranks.transport.ranks;
    BH_TRY(bh_runner_vote(
        runner, (bh_ballot){.occasion = BH_OCCASION_OPEN, .own = (uint64_t)settings->shard}));
    for (int64_t shard = 0; ranks > 1 && shard < settings->shards; shard++) {
        int32_t reader = 0;
        while (reader < ranks && bh_ranks_own(&runner->ranks, reader) != (uint64_t)shard)
            reader++;
        if (reader == ranks)
            return BH_FAIL(&runner->error, BH_ERROR_RANKS,
                           "no rank has shard %d of %d, so nobody would train on it", (int)shard,
                           (int)settings->shards);
    }
    return BH_OK;
}

static void warn_of_shared_lanes(bh_pruner *pruner) {
    const int64_t lanes = pruner->blocks.layout.lanes;
    const int64_t shards = pruner->settings.shards;
    if (lanes % shards != 0)
        bh_events_warn(&pruner->runner.events,
                       "%" PRId64 " shards do not divide %" PRId64 " lanes, so several read the "
                       "same files: set lanes to %" PRId64,
                       shards, lanes, (lanes / shards + 1) * shards);
}

static bh_status start(void *self) {
    BH_TRY(check_shards(self));
    bh_pruner_log_start(self);
    warn_of_shared_lanes(self);
    return BH_OK;
}

/* A sum, since ranks may attach in any order. */
static uint64_t columns_hash(const bh_attached *attached) {
    uint64_t hash = attached->keys.hash;
    for (size_t i = 0; i < attached->count; i++) {
        const bh_attachment *column = &attached->columns[i];
        const uint64_t values =
            column->names ? bh_hash(column->hash, column->names->text, column->names->bytes)
                          : column->hash;
        hash += bh_hash_string(values, column->name);
    }
    return hash;
}

static bh_facts position_facts(const void *self) {
    const bh_pruner *pruner = self;
    const bh_schedule *schedule = &pruner->epoch_state.schedule;
    return (bh_facts){{
        BH_COUNT_FACT("having just loaded a checkpoint", pruner->reopened),
        BH_COUNT_FACT("the number of draws", schedule->draws),
        BH_COUNT_FACT("the epoch", schedule->epoch),
        BH_COUNT_FACT("the cursor, which each must advance by the samples of all shards",
                      bh_schedule_trained(schedule)),
        BH_COUNT_FACT("the samples spent", bh_schedule_spent(schedule)),
        BH_COUNT_FACT("being done", schedule->done),
        BH_COUNT_FACT("having ended the epoch", schedule->ended),
        BH_HASH_FACT("the current plan", pruner->epoch_state.sealed.digest),
        BH_HASH_FACT("their attached columns or keys", columns_hash(&pruner->attached)),
    }};
}

static void close_pruner(void *self) {
    bh_pruner *pruner = self;
    if (pruner->devices.device.table)
        bh_devices_close(&pruner->devices);
    bh_reports_close(&pruner->reports);
    bh_epoch_state_clear(&pruner->epoch_state);
    bh_attached_clear(&pruner->attached);
    bh_blocks_clear(&pruner->blocks);
    bh_draws_close(&pruner->draws);
}

const bh_job bh_pruner_job = {
    .noun = "pruner",
    .size = sizeof(bh_pruner),
    .event_prefix = "",
    .hook = "plan",
    .builtins = bh_embedded_policies,
    .default_policy = "auto",
    .second_default = "frontier",
    .former_default = "infobatch",
    .set_up = set_up,
    .settings = settings_facts,
    .start = start,
    .position = position_facts,
    .close = close_pruner,
    .decision = &bh_pruner_decision,
    .checkpoint = &bh_pruner_checkpoint,
};

bh_status bh_pruner_open(const bh_config *config, bh_pruner **pruner, bh_error *error) {
    if (pruner)
        *pruner = NULL;
    bh_config complete = BH_CONFIG_INIT;
    BH_TRY(bh_sized_read(&complete, sizeof complete, config, "bh_config", error));
    return bh_runner_open(&bh_pruner_job, BH_RUNNER_CONFIG(complete, complete.watch), &complete,
                          (void **)pruner, error);
}

void bh_pruner_close(bh_pruner *pruner) {
    bh_runner_close((bh_runner *)pruner);
}

const bh_error *bh_pruner_error(const bh_pruner *pruner) {
    return &pruner->runner.error;
}

/* ---- Bringing the ranks' reports together ---------------------------------------------------- */

bh_status bh_pruner_merge_reports(bh_pruner *pruner) {
    BH_TRY(bh_devices_merge(&pruner->devices, &pruner->runner.ranks, &pruner->runner.error));
    pruner->synced_cursor = pruner->epoch_state.schedule.cursor;
    return BH_OK;
}

bh_status bh_pruner_sync(bh_pruner *pruner) {
    bh_runner *runner = &pruner->runner;
    bh_ballot ballot = {.occasion = BH_OCCASION_SYNC};
    ballot.status = bh_devices_prepare_merge(&pruner->devices, &runner->ranks, &runner->error);
    BH_TRY(bh_runner_vote_on_position(runner, ballot));
    ballot.status = bh_pruner_merge_reports(pruner);
    if (!bh_draws_are_open(&pruner->draws))
        return bh_runner_vote(runner, ballot);
    BH_TRY(bh_pruner_share_rewards(pruner, BH_OCCASION_SYNC, ballot.status));
    pruner->draws.unsynced = false;
    return BH_OK;
}

/* ---- Other calls ----------------------------------------------------------------------------- */

static void follow_column(bh_pruner *pruner, const char *name) {
    const bh_attached *attached = &pruner->attached;
    if (strcmp(name, BH_LENGTH_COLUMN) == 0)
        bh_count_tokens(&pruner->epoch_state, attached);
    if (strcmp(name, "label") == 0)
        bh_blocks_follow_labels(&pruner->blocks,
                                attached->columns[bh_attached_find(attached, name)].values,
                                &pruner->runner.events);
}

bh_status bh_pruner_attach(bh_pruner *pruner, const char *name, const void *values, bh_dtype dtype,
                           int64_t count) {
    BH_TRY(bh_attached_set(&pruner->attached, &pruner->domain, name, values, dtype, count,
                           &pruner->runner.error));
    follow_column(pruner, name);
    return BH_OK;
}

bh_status bh_pruner_attach_categories(bh_pruner *pruner, const char *name, const int32_t *codes,
                                      int64_t count, const char *const *names, int64_t name_count) {
    BH_TRY(bh_attached_set_categories(&pruner->attached, &pruner->domain, name, codes, count, names,
                                      name_count, &pruner->runner.error));
    follow_column(pruner, name);
    return BH_OK;
}

bh_status bh_pruner_reload(bh_pruner *pruner, const char *policy, const char *policy_source,
                           const char *params) {
    return bh_runner_reload(&pruner->runner, policy, policy_source, params);
}

bh_status bh_pruner_scores(bh_pruner *pruner, int64_t first, int64_t count, float *scores) {
    const int64_t samples = pruner->epoch_state.schedule.samples;
    if (first < 0 || count < 0 || count > samples - first)
        return BH_FAIL(&pruner->runner.error, BH_ERROR_ARGUMENT,
                       "cannot read %" PRId64 " scores from id %" PRId64 ": there are %" PRId64
                       " samples",
                       count, first, samples);
    if (count == 0)
        return BH_OK;
    if (!scores)
        return BH_FAIL(&pruner->runner.error, BH_ERROR_ARGUMENT,
                       "the buffer for the scores is NULL");
    const bh_stored *latest = bh_history_scores(&pruner->epoch_state.history);
    if (pruner->epoch_state.schedule.done)
        bh_merge_preview(&pruner->reports, latest, pruner->settings.decay, (size_t)first,
                         (size_t)count, scores);
    else
        memcpy(scores, (const float *)latest->values + first, (size_t)count * sizeof *scores);
    return BH_OK;
}

double bh_pruner_progress(const bh_pruner *pruner) {
    return bh_schedule_progress(&pruner->epoch_state.schedule);
}

bh_status bh_pruner_stats(bh_pruner *pruner, bh_stats *stats) {
    BH_TRY(bh_sized_check(stats, "bh_stats", &pruner->runner.error));
    bh_stats now = {
        .non_finite = pruner->epoch_state.history.non_finite + pruner->epoch_state.last_non_finite,
        .memory_bytes = (int64_t)pruner->runner.heap.bytes,
        .peak_memory_bytes = (int64_t)pruner->runner.heap.peak_bytes,
        .allocations = (int64_t)pruner->runner.heap.allocations,
        .device_bytes = (int64_t)pruner->devices.device.device_bytes,
        .pinned_bytes = (int64_t)pruner->devices.device.pinned_bytes,
    };
    bh_schedule_describe(&pruner->epoch_state.schedule, &now);
    bh_sized_write(stats, &now, sizeof now);
    return BH_OK;
}

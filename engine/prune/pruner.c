/* A pruner's life, and the questions that a host may ask of it. */
#include "prune/pruner.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/error.h"
#include "base/sized.h"
#include "prune/keys.h"

void bh_pruner_warn(bh_pruner *pruner, const char *format, ...) {
    char message[sizeof pruner->error.message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    if (pruner->settings.on_warning)
        pruner->settings.on_warning(pruner->settings.user, message);
}

static void pass_on_warning(void *pruner, const char *message) {
    bh_pruner_warn(pruner, "%s", message);
}

bh_run bh_pruner_run(bh_pruner *pruner, const bh_script *script, int64_t epoch) {
    return (bh_run){
        .script = script,
        .domain = &pruner->domain,
        .limits = pruner->settings.limits,
        .lasting_key = bh_epoch_key(pruner->settings.seed, 0, BH_KEY_SCRIPT),
        .fresh_key = bh_epoch_key(pruner->settings.seed, epoch, BH_KEY_SCRIPT),
        .warn = pass_on_warning,
        .user = pruner,
    };
}

static bh_status set_up(bh_pruner *pruner, const bh_config *config, bh_error *error) {
    BH_TRY(bh_schedule_init(&pruner->schedule, config, error));
    BH_TRY(bh_settings_init(&pruner->settings, config, error));
    pruner->domain = bh_domain_make(&pruner->heap, (size_t)config->samples, config->threads,
                                    config->scalar_only);

    BH_TRY(bh_script_open(&pruner->script, &pruner->heap, pruner->runner->builtins, config->policy,
                          config->policy_source, config->params, error));
    const bh_run run = bh_pruner_run(pruner, &pruner->script, 0);
    BH_TRY(pruner->runner->check(&run, &pruner->script.resolved, error));

    const size_t channels = 1 + pruner->settings.signal_count;
    if (!bh_reports_open(&pruner->reports, &pruner->domain, channels) ||
        !bh_history_start(&pruner->history, &pruner->domain, channels))
        return BH_FAIL_MEMORY(error, "making room for the scores");
    return BH_OK;
}

bh_status bh_pruner_create(const bh_config *config, const bh_runner *runner, bh_pruner **pruner,
                           bh_error *error) {
    if (!pruner)
        return BH_FAIL(error, BH_ERROR_ARGUMENT, "the place for the new pruner is NULL");
    *pruner = NULL;
    bh_config complete = BH_CONFIG_INIT;
    BH_TRY(bh_sized_read(&complete, sizeof complete, config, "bh_config", error));

    bh_pruner *fresh = bh_heap_owner_new(sizeof *fresh);
    if (!fresh)
        return BH_FAIL_MEMORY(error, "opening the pruner");
    fresh->runner = runner;
    const bh_status status = set_up(fresh, &complete, error);
    if (status == BH_OK)
        *pruner = fresh;
    else
        bh_pruner_close(fresh);
    return status;
}

void bh_pruner_close(bh_pruner *pruner) {
    if (!pruner)
        return;
    bh_reports_close(&pruner->reports);
    bh_lineup_clear(&pruner->lineup);
    bh_state_clear(&pruner->state);
    bh_history_clear(&pruner->history);
    bh_attached_clear(&pruner->attached);
    bh_script_close(&pruner->script);
    bh_free(pruner);
}

const bh_error *bh_pruner_error(const bh_pruner *pruner) {
    return &pruner->error;
}

bh_status bh_pruner_attach(bh_pruner *pruner, const char *name, const void *values, bh_dtype dtype,
                           int64_t count) {
    return bh_attached_set(&pruner->attached, &pruner->domain, name, values, dtype, count,
                           &pruner->error);
}

bh_status bh_pruner_scores(bh_pruner *pruner, int64_t first, int64_t count, float *scores) {
    const int64_t samples = pruner->schedule.samples;
    if (first < 0 || count < 0 || count > samples - first)
        return BH_FAIL(&pruner->error, BH_ERROR_ARGUMENT,
                       "cannot read %" PRId64 " scores from id %" PRId64 ": there are %" PRId64
                       " samples",
                       count, first, samples);
    if (count == 0)
        return BH_OK;
    if (!scores)
        return BH_FAIL(&pruner->error, BH_ERROR_ARGUMENT, "the buffer for the scores is NULL");
    const float *all = pruner->history.latest[BH_LOSS_CHANNEL]->values;
    memcpy(scores, all + first, (size_t)count * sizeof *scores);
    return BH_OK;
}

double bh_pruner_progress(const bh_pruner *pruner) {
    return bh_schedule_progress(&pruner->schedule);
}

bh_status bh_pruner_stats(bh_pruner *pruner, bh_stats *stats) {
    BH_TRY(bh_sized_check(stats, "bh_stats", &pruner->error));
    bh_stats now = {
        .non_finite = pruner->history.non_finite,
        .memory_bytes = (int64_t)pruner->heap.bytes,
        .peak_memory_bytes = (int64_t)pruner->heap.peak_bytes,
        .allocations = (int64_t)pruner->heap.allocations,
    };
    bh_schedule_describe(&pruner->schedule, &now);
    bh_sized_write(stats, &now, sizeof now);
    return BH_OK;
}

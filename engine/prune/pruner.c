/* A pruner's life, and the questions that a host may ask of it. */
#include "prune/pruner.h"

#include <inttypes.h>
#include <string.h>

#include "base/error.h"
#include "base/sized.h"
#include "prune/journal.h"
#include "prune/together.h"

static bh_status set_up(bh_pruner *pruner, const bh_config *config) {
    bh_heap *heap = &pruner->heap;
    bh_error *error = &pruner->error;
    BH_TRY(bh_schedule_init(&pruner->course.schedule, config, error));
    BH_TRY(bh_settings_init(&pruner->settings, config, error));
    pruner->domain =
        bh_domain_make(heap, (size_t)config->samples, config->threads, config->scalar_only);
    pruner->events =
        (bh_events){.heap = heap, .on_warning = config->on_warning, .user = config->user};

    pruner->steward = (bh_steward){
        .kind = &pruner->runner->kind,
        .domain = &pruner->domain,
        .team = &pruner->team,
        .events = &pruner->events,
        .error = error,
        .state = &pruner->course.state,
        .turn_name = "epoch",
        .seed = config->seed,
        .limits = pruner->settings.limits,
        .watch = config->watch,
        .on_error = config->on_error,
    };
    BH_TRY(
        bh_steward_open(&pruner->steward, config->policy, config->policy_source, config->params));
    if (!config->resuming)
        BH_TRY(bh_steward_start(&pruner->steward));

    const size_t channels = 1 + pruner->settings.signal_count;
    if (!bh_reports_open(&pruner->reports, &pruner->domain, channels) ||
        !bh_history_start(&pruner->course.history, &pruner->domain, channels))
        return BH_FAIL_MEMORY(error, "making room for the scores");

    /* Last, so that a refused config leaves no file. */
    return bh_events_open(&pruner->events, bh_team_leads(&pruner->team) ? config->event_log : NULL,
                          error);
}

static bh_status start(bh_pruner *pruner, const bh_config *config) {
    BH_TRY(bh_team_open(&pruner->team, &pruner->heap, config->transport, config->sync_timeout,
                        &pruner->error));
    BH_TRY(bh_together_open(pruner, set_up(pruner, config)));
    pruner->events.on_event = config->on_event;
    bh_journal_start(pruner);
    return BH_OK;
}

bh_status bh_pruner_create(const bh_config *config, const bh_runner *runner, bh_pruner **pruner,
                           bh_error *error) {
    if (pruner)
        *pruner = NULL;
    bh_config complete = BH_CONFIG_INIT;
    BH_TRY(bh_sized_read(&complete, sizeof complete, config, "bh_config", error));
    if (!pruner)
        return bh_team_decline(
            complete.transport, complete.sync_timeout,
            (bh_error){BH_ERROR_ARGUMENT, "the place for the new pruner is NULL"}, error);

    bh_pruner *fresh = bh_heap_owner_new(sizeof *fresh);
    if (!fresh)
        return bh_team_decline(
            complete.transport, complete.sync_timeout,
            (bh_error){BH_ERROR_MEMORY, "out of memory while opening the pruner"}, error);
    fresh->runner = runner;
    bh_placement_init(&fresh->placement, &fresh->course, &fresh->reports);
    const bh_status status = start(fresh, &complete);
    if (status == BH_OK) {
        *pruner = fresh;
        return BH_OK;
    }
    if (error)
        *error = fresh->error;
    bh_pruner_close(fresh);
    return status;
}

void bh_pruner_close(bh_pruner *pruner) {
    if (!pruner)
        return;
    bh_placement_close(&pruner->placement);
    bh_reports_close(&pruner->reports);
    bh_course_clear(&pruner->course);
    bh_steward_close(&pruner->steward);
    bh_attached_clear(&pruner->attached);
    bh_team_close(&pruner->team);
    bh_events_close(&pruner->events);
    bh_heap_owner_free(pruner);
}

const bh_error *bh_pruner_error(const bh_pruner *pruner) {
    return &pruner->error;
}

bh_status bh_pruner_attach(bh_pruner *pruner, const char *name, const void *values, bh_dtype dtype,
                           int64_t count) {
    return bh_attached_set(&pruner->attached, &pruner->domain, name, values, dtype, count,
                           &pruner->error);
}

bh_status bh_pruner_reload(bh_pruner *pruner, const char *policy, const char *policy_source,
                           const char *params) {
    return bh_steward_reload(&pruner->steward, policy, policy_source, params);
}

bh_status bh_pruner_scores(bh_pruner *pruner, int64_t first, int64_t count, float *scores) {
    const int64_t samples = pruner->course.schedule.samples;
    if (first < 0 || count < 0 || count > samples - first)
        return BH_FAIL(&pruner->error, BH_ERROR_ARGUMENT,
                       "cannot read %" PRId64 " scores from id %" PRId64 ": there are %" PRId64
                       " samples",
                       count, first, samples);
    if (count == 0)
        return BH_OK;
    if (!scores)
        return BH_FAIL(&pruner->error, BH_ERROR_ARGUMENT, "the buffer for the scores is NULL");
    const bh_stored *latest = pruner->course.history.latest[BH_LOSS_CHANNEL];
    if (pruner->course.schedule.done)
        bh_merge_preview(&pruner->reports, latest, pruner->settings.decay, (size_t)first,
                         (size_t)count, scores);
    else
        memcpy(scores, (const float *)latest->values + first, (size_t)count * sizeof *scores);
    return BH_OK;
}

double bh_pruner_progress(const bh_pruner *pruner) {
    return bh_schedule_progress(&pruner->course.schedule);
}

bh_status bh_pruner_stats(bh_pruner *pruner, bh_stats *stats) {
    BH_TRY(bh_sized_check(stats, "bh_stats", &pruner->error));
    bh_stats now = {
        .non_finite = pruner->course.history.non_finite + pruner->course.last_non_finite,
        .memory_bytes = (int64_t)pruner->heap.bytes,
        .peak_memory_bytes = (int64_t)pruner->heap.peak_bytes,
        .allocations = (int64_t)pruner->heap.allocations,
        .device_bytes = (int64_t)pruner->placement.device.device_bytes,
        .pinned_bytes = (int64_t)pruner->placement.device.pinned_bytes,
    };
    bh_schedule_describe(&pruner->course.schedule, &now);
    bh_sized_write(stats, &now, sizeof now);
    return BH_OK;
}

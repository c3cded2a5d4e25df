/* A mixer's life. */
#include "mix/mixer.h"

#include <string.h>

#include "base/error.h"
#include "base/sized.h"
#include "base/smaller.h"
#include "mix/journal.h"

void bh_mixer_config_init(bh_mixer_config *config, size_t size) {
    const bh_mixer_config defaults = {.size = size, .on_error = BH_ON_ERROR_RECOVER};
    memset(config, 0, size);
    memcpy(config, &defaults, bh_smaller(size, sizeof defaults));
}

bh_status bh_mixer_require_progress(bh_mixer *mixer, const bh_blend *blend) {
    if (bh_blend_has_progress(blend))
        return BH_OK;
    return BH_FAIL(&mixer->error, BH_ERROR_ARGUMENT,
                   "a policy needs the run's progress, and the sources do not tell where it ends: "
                   "set steps");
}

static bh_status set_up_policy(bh_mixer *mixer, const bh_mixer_config *config) {
    bh_steward *steward = &mixer->steward;
    *steward = (bh_steward){
        .kind = &mixer->runner->kind,
        .domain = &mixer->domain,
        .team = &mixer->team,
        .events = &mixer->events,
        .error = &mixer->error,
        .state = &mixer->state,
        .turn_name = "weighing",
        .seed = config->seed,
        .limits = bh_default_limits(mixer->blend.count),
        .watch = !config->ignore_edits,
        .on_error = config->keep_on_error ? BH_ON_ERROR_TRAIN_ALL : config->on_error,
    };
    steward->limits.interrupt = config->interrupt;
    BH_TRY(bh_limits_adjust(&steward->limits, config->time_limit, config->memory_limit,
                            &mixer->error));
    BH_TRY(bh_steward_open(steward, config->policy, config->policy_source, config->params));

    mixer->scripted = config->policy || config->policy_source;
    if (!mixer->scripted && config->params && !config->resuming)
        return BH_FAIL(&mixer->error, BH_ERROR_ARGUMENT, "there are params, but no policy");
    if (!mixer->scripted)
        return BH_OK;
    BH_TRY(bh_mixer_require_progress(mixer, &mixer->blend));
    return config->resuming ? BH_OK : bh_steward_start(steward);
}

static bh_status set_up(bh_mixer *mixer, const bh_mixer_config *config) {
    bh_heap *heap = &mixer->heap;
    bh_blend *blend = &mixer->blend;
    mixer->events =
        (bh_events){.heap = heap, .on_warning = config->on_warning, .user = config->user};
    BH_TRY(bh_blend_open(blend, heap, config, &mixer->error));
    mixer->domain = bh_domain_make(heap, blend->count, 1, false);
    mixer->places = bh_alloc(heap, blend->count * sizeof *mixer->places);
    if (!mixer->places || !bh_mixer_make_parcels(mixer))
        return BH_FAIL_MEMORY(&mixer->error, "opening the mixer");
    for (size_t i = 0; i < blend->count; i++)
        mixer->places[blend->sources[i].listed] = i;
    BH_TRY(set_up_policy(mixer, config));

    /* Last, so that a refused config leaves no file. */
    return bh_events_open(&mixer->events, bh_team_leads(&mixer->team) ? config->event_log : NULL,
                          &mixer->error);
}

static bh_status start(bh_mixer *mixer, const bh_mixer_config *config) {
    BH_TRY(bh_team_open(&mixer->team, &mixer->heap, config->transport, config->sync_timeout,
                        &mixer->error));
    const bh_status status = set_up(mixer, config);
    mixer->events.on_event = config->on_event;
    BH_TRY(bh_mixer_agree(mixer, status));
    bh_blend_settle(&mixer->blend);
    bh_mix_journal_start(mixer);
    return BH_OK;
}

bh_status bh_mixer_create(const bh_mixer_config *config, const bh_mix_runner *runner,
                          bh_mixer **mixer, bh_error *error) {
    if (mixer)
        *mixer = NULL;
    bh_mixer_config complete = BH_MIXER_CONFIG_INIT;
    BH_TRY(bh_sized_read(&complete, sizeof complete, config, "bh_mixer_config", error));
    bh_mixer *fresh = mixer ? bh_heap_owner_new(sizeof *fresh) : NULL;
    if (!fresh)
        return bh_team_decline(
            complete.transport, complete.sync_timeout,
            mixer ? (bh_error){BH_ERROR_MEMORY, "out of memory while opening the mixer"}
                  : (bh_error){BH_ERROR_ARGUMENT, "the place for the new mixer is NULL"},
            error);

    fresh->runner = runner;
    const bh_status status = start(fresh, &complete);
    if (status == BH_OK) {
        *mixer = fresh;
        return BH_OK;
    }
    if (error)
        *error = fresh->error;
    bh_mixer_close(fresh);
    return status;
}

void bh_mixer_close(bh_mixer *mixer) {
    if (!mixer)
        return;
    bh_free(mixer->parcels);
    bh_free(mixer->places);
    bh_state_clear(&mixer->state);
    bh_blend_close(&mixer->blend);
    bh_steward_close(&mixer->steward);
    bh_team_close(&mixer->team);
    bh_events_close(&mixer->events);
    bh_heap_owner_free(mixer);
}

const bh_error *bh_mixer_error(const bh_mixer *mixer) {
    return &mixer->error;
}

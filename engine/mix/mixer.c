/* A mixer's life. */
#include "mix/mixer.h"

#include <string.h>

#include "base/error.h"
#include "base/sized.h"
#include "base/smaller.h"

void bh_mixer_config_init(bh_mixer_config *config, size_t size) {
    const bh_mixer_config defaults = {.size = size, .on_error = BH_ON_ERROR_RECOVER};
    memset(config, 0, size);
    memcpy(config, &defaults, bh_smaller(size, sizeof defaults));
}

bh_status bh_mixer_require_progress(bh_mixer *mixer, const bh_source_set *set) {
    if (bh_source_set_has_progress(set))
        return BH_OK;
    return BH_FAIL(&mixer->runner.error, BH_ERROR_ARGUMENT,
                   "a policy needs the run's progress, and the sources do not tell where it ends: "
                   "set steps");
}

static bh_status set_up(void *self, const void *given) {
    bh_mixer *mixer = self;
    const bh_mixer_config *config = given;
    bh_runner *runner = &mixer->runner;
    bh_source_set *set = &mixer->set;
    BH_TRY(bh_source_set_open(set, &runner->heap, config, &runner->error));
    mixer->domain = bh_domain_make(&runner->heap, set->count, 1, false);
    runner->domain = &mixer->domain;
    mixer->places = bh_alloc(&runner->heap, set->count * sizeof *mixer->places);
    if (!mixer->places || !bh_mixer_make_messages(mixer))
        return BH_FAIL_MEMORY(&runner->error, "opening the mixer");
    for (size_t i = 0; i < set->count; i++)
        mixer->places[set->sources[i].listed] = i;
    if (runner->scripted)
        return bh_mixer_require_progress(mixer, set);
    if (config->params && !config->resuming)
        return BH_FAIL(&runner->error, BH_ERROR_ARGUMENT, "there are params, but no policy");
    return BH_OK;
}

static uint64_t names_hash(const bh_source_set *set) {
    uint64_t hash = 0;
    for (size_t i = 0; i < set->count; i++)
        hash = bh_hash_string(hash, set->sources[i].name);
    return hash;
}

static bh_facts settings_facts(const void *self) {
    const bh_mixer *mixer = self;
    const bh_source_set *set = &mixer->set;
    return (bh_facts){{
        BH_COUNT_FACT("the number of sources", set->count),
        BH_HASH_FACT("the sources' names", names_hash(set)),
        BH_COUNT_FACT("the seed", set->seed),
        BH_COUNT_FACT("steps", set->steps),
        BH_COUNT_FACT("the interval", set->interval),
        BH_COUNT_FACT("having a policy", mixer->runner.scripted),
    }};
}

static bh_status start(void *self) {
    bh_mixer *mixer = self;
    BH_TRY(bh_mixer_agree_on_sources(mixer));
    bh_source_set_settle(&mixer->set);
    bh_mixer_log_start(mixer);
    return BH_OK;
}

static uint64_t sources_hash(const bh_source_set *set) {
    uint64_t hash = 0;
    for (size_t i = 0; i < set->count; i++) {
        const bh_source *source = &set->sources[i];
        hash = bh_hash(hash, &source->weight, sizeof source->weight);
        hash = bh_hash_word(hash, 2 * (uint64_t)source->taken + source->ran_out);
    }
    return hash;
}

static bh_facts position_facts(const void *self) {
    const bh_source_set *set = &((const bh_mixer *)self)->set;
    return (bh_facts){{
        BH_COUNT_FACT("the mixer's step", set->step),
        BH_COUNT_FACT("the weighings so far", set->weighings),
        BH_HASH_FACT("the sources' weights and places", sources_hash(set)),
    }};
}

static void close_mixer(void *self) {
    bh_mixer *mixer = self;
    bh_free(mixer->messages);
    bh_free(mixer->places);
    bh_source_set_close(&mixer->set);
}

const bh_job bh_mixer_job = {
    .noun = "mixer",
    .size = sizeof(bh_mixer),
    .event_prefix = "mix_",
    .hook = "weights",
    .builtins = bh_embedded_mix_policies,
    .policy_optional = true,
    .set_up = set_up,
    .settings = settings_facts,
    .start = start,
    .position = position_facts,
    .close = close_mixer,
    .decision = &bh_mixer_decision,
    .checkpoint = &bh_mixer_checkpoint,
};

bh_status bh_mixer_open(const bh_mixer_config *config, bh_mixer **mixer, bh_error *error) {
    if (mixer)
        *mixer = NULL;
    bh_mixer_config complete = BH_MIXER_CONFIG_INIT;
    BH_TRY(bh_sized_read(&complete, sizeof complete, config, "bh_mixer_config", error));
    if (complete.keep_on_error)
        complete.on_error = BH_ON_ERROR_TRAIN_ALL;
    return bh_runner_open(&bh_mixer_job, BH_RUNNER_CONFIG(complete, !complete.ignore_edits),
                          &complete, (void **)mixer, error);
}

void bh_mixer_close(bh_mixer *mixer) {
    bh_runner_close((bh_runner *)mixer);
}

const bh_error *bh_mixer_error(const bh_mixer *mixer) {
    return &mixer->runner.error;
}

bh_status bh_mixer_reload(bh_mixer *mixer, const char *policy, const char *policy_source,
                          const char *params) {
    if (!mixer->runner.scripted)
        return BH_FAIL(&mixer->runner.error, BH_ERROR_ORDER,
                       "this mixer has constant weights, and its ranks never meet to change them: "
                       "open it with a policy");
    return bh_runner_reload(&mixer->runner, policy, policy_source, params);
}

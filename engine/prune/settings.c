#include "prune/settings.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/error.h"

void bh_config_init(bh_config *config, size_t size) {
    const bh_config defaults = {.size = size,
                                .save = BH_NO_BUDGET,
                                .shards = 1,
                                .threads = 1,
                                .on_error = BH_ON_ERROR_RECOVER,
                                .watch = true};
    memset(config, 0, size);
    memcpy(config, &defaults, size < sizeof defaults ? size : sizeof defaults);
}

static bh_status check_numbers(const bh_config *config, bh_error *error) {
    if (config->shards < 1)
        return BH_FAIL(error, BH_ERROR_ARGUMENT, "shards must be at least 1, not %d",
                       config->shards);
    if (config->shard < 0 || config->shard >= config->shards)
        return BH_FAIL(error, BH_ERROR_ARGUMENT, "shard must be from 0 to %d, not %d",
                       config->shards - 1, config->shard);
    if (config->step_size % config->shards != 0)
        return BH_FAIL(error, BH_ERROR_ARGUMENT,
                       "step_size counts samples over all shards, so it must be a multiple of "
                       "their number, %d, and %" PRId64 " is not",
                       config->shards, config->step_size);
    if (!(config->score_decay >= 0 && config->score_decay < 1))
        return BH_FAIL(error, BH_ERROR_ARGUMENT,
                       "score_decay must be at least 0 and below 1, not %g", config->score_decay);
    if (config->threads < 1 || config->threads > BH_MAX_THREADS)
        return BH_FAIL(error, BH_ERROR_ARGUMENT, "threads must be from 1 to %d, not %d",
                       BH_MAX_THREADS, config->threads);
    return BH_OK;
}

static bh_status copy_signals(bh_settings *settings, const bh_config *config, bh_error *error) {
    if (config->signal_count < 0 || config->signal_count > BH_MAX_SIGNALS)
        return BH_FAIL(error, BH_ERROR_ARGUMENT, "signal_count must be from 0 to %d, not %" PRId64,
                       BH_MAX_SIGNALS, config->signal_count);
    settings->signal_count = (size_t)config->signal_count;
    for (size_t i = 0; i < settings->signal_count; i++) {
        const char *name = config->signals && config->signals[i] ? config->signals[i] : "";
        BH_TRY(bh_check_name(name, "signal", error));
        for (size_t earlier = 0; earlier < i; earlier++)
            if (strcmp(settings->signals[earlier], name) == 0)
                return BH_FAIL(error, BH_ERROR_ARGUMENT, "signal '%s' is declared twice", name);
        memcpy(settings->signals[i], name, strlen(name) + 1);
        if (config->covariate && strcmp(config->covariate, name) == 0)
            settings->covariate = 1 + i;
    }
    if (config->covariate && !settings->covariate)
        return BH_FAIL(error, BH_ERROR_ARGUMENT, "the covariate '%.63s' is not among the signals",
                       config->covariate);
    return BH_OK;
}

bh_status bh_settings_init(bh_settings *settings, const bh_config *config, bh_error *error) {
    BH_TRY(check_numbers(config, error));
    *settings = (bh_settings){
        .seed = config->seed,
        .shard = config->shard,
        .shards = config->shards,
        .decay = {config->score_decay, config->decay_from_zero},
        .normalize_weights = config->normalize_weights,
    };
    if (config->fingerprint && snprintf(settings->fingerprint, sizeof settings->fingerprint, "%s",
                                        config->fingerprint) > BH_MAX_FINGERPRINT)
        return BH_FAIL(error, BH_ERROR_ARGUMENT, "the fingerprint is over the limit of %d bytes",
                       BH_MAX_FINGERPRINT);
    return copy_signals(settings, config, error);
}

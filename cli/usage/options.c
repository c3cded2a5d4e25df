#include "usage/options.h"

#include <string.h>

const flag losses_flags[] = {
    {"--losses", "FILE", &input_type, "a .npy file: a loss per sample, or a row of them per epoch",
     SHARED(losses)},
    {0},
};

const flag epochs_flags[] = {
    {"--epochs", "E", &int64_type, "the length of the unpruned run", SHARED(config.epochs)},
    {0},
};

const flag settings_flags[] = {
    {"--set", "NAME=VALUE", &settings_type, "set a parameter of the policy; may be repeated",
     SHARED(settings)},
    {0},
};

const flag seed_flags[] = {
    {"--seed", "N", &uint64_type, "the run's seed (default 0)", SHARED(config.seed)},
    {0},
};

const flag limit_flags[] = {
    {"--time-limit", "SECONDS", &real_type,
     "for each run of the script (default 10 + 2 us a sample)", SHARED(config.time_limit)},
    {"--memory-limit", "SIZE", &bytes_type, "for the script (default 256M + 256 bytes a sample)",
     SHARED(config.memory_limit)},
    {0},
};

const flag pruner_flags[] = {
    {.table = settings_flags},
    {.table = seed_flags},
    {"--save", "SHARE", &real_type, "train on exactly this share fewer samples, such as 0.4",
     SHARED(config.save)},
    {"--step-size", "N", &int64_type, "cut plans down to whole steps of N samples",
     SHARED(config.step_size)},
    {"--shard", "S", &int32_type, "the shard to read, from 0", SHARED(config.shard)},
    {"--shards", "N", &int32_type, "the number of shards (default 1)", SHARED(config.shards)},
    {"--score-decay", "A", &real_type, "a score becomes A x score + (1 - A) x loss (default 0)",
     SHARED(config.score_decay)},
    {"--decay-from-zero", "", &switch_type, "start decaying scores from 0, not from the first loss",
     SHARED(config.decay_from_zero)},
    {"--normalize-weights", "", &switch_type, "scale each plan's weights to mean 1",
     SHARED(config.normalize_weights)},
    {"--threads", "N", &int32_type, "threads to plan with (default 1)", SHARED(config.threads)},
    {"--scalar", "", &switch_type, "leave the vector code unused; the plans are the same",
     SHARED(config.scalar_only)},
    {.table = limit_flags},
    {0},
};

const flag common_flags[] = {
    {"--output", "FILE", &output_type, "write the results to FILE, not to standard output",
     SHARED(output), .alias = "-o"},
    {"--help", "", &switch_type, "show this help", SHARED(help), .alias = "-h"},
    {"--version", "", &switch_type, "show the version", SHARED(version)},
    {0},
};

options options_default(void) {
    options opts = {.config = BH_CONFIG_INIT};
    opts.config.epochs = 100;
    opts.config.sync_timeout = 600;
    return opts;
}

bool options_given(const options *opts, const char *name) {
    for (size_t i = 0; i < opts->given.count; i++)
        if (strcmp(opts->given.items[i], name) == 0)
            return true;
    return false;
}

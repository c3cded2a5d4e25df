/* A host's config, checked and copied. The run's length is apart, in schedule.h. */
#ifndef BH_PRUNE_SETTINGS_H
#define BH_PRUNE_SETTINGS_H

#include "prune/attached.h"
#include "prune/history.h"

enum {
    BH_MAX_FINGERPRINT = 255
};

typedef struct bh_settings {
    uint64_t seed;
    int64_t shard;
    int64_t shards;
    bh_decay decay;
    bool normalize_weights;
    size_t signal_count;
    char signals[BH_MAX_SIGNALS][BH_MAX_NAME + 1];
    size_t covariate;                         /* its channel, or 0 for none */
    char fingerprint[BH_MAX_FINGERPRINT + 1]; /* empty for none */
} bh_settings;

/* NULL for none. */
static inline const char *bh_settings_covariate(const bh_settings *settings) {
    return settings->covariate ? settings->signals[settings->covariate - 1] : NULL;
}

bh_status bh_settings_init(bh_settings *settings, const bh_config *config, bh_error *error);

#endif

/* Mixing sources: at each step all ranks take their batch from one source, drawn by weight.
 *
 *     bh_mixer_config config = BH_MIXER_CONFIG_INIT;
 *     config.sources = 2;
 *     config.names = (const char *[]){"web", "books"};
 *     config.weights = (double[]){3, 1};
 *     config.steps = 10000;
 *     bh_mixer_open(&config, &mixer, &error);
 *
 *     bh_draw draw = BH_DRAW_INIT;
 *     while (bh_mixer_draw(mixer, &draw) == BH_OK) {
 *         batch = next_batch(loaders[draw.source]);
 *         bh_mixer_advance(mixer);
 *         bh_mixer_observe(mixer, draw.source, train(batch), batch.count);
 *     }
 *     bh_mixer_close(mixer);
 *
 * A draw is a function of the seed, the step, and the sources' names and weights. So it needs no
 * message, the order in which the sources are listed does not matter, and it is the same in every
 * later release. The weights are constant, or a Lua script sets them at intervals.
 *
 * The rules at the top of billhook.h hold here too.
 */
#ifndef BILLHOOK_MIX_H
#define BILLHOOK_MIX_H

#include "../billhook.h"

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Opening and closing --------------------------------------------------------------------- */

typedef struct bh_mixer bh_mixer;

#define BH_MAX_SOURCES 4096
#define BH_MAX_SOURCE_NAME 255 /* bytes */
#define BH_UNKNOWN_LENGTH INT64_C(-1)

/* What becomes of a source that runs out. */
typedef enum bh_on_end {
    BH_ON_END_CYCLE = 0, /* the host starts it again, on each rank by itself */
    BH_ON_END_DROP = 1,  /* the others go on without it, until none is left */
    BH_ON_END_STOP = 2   /* the run ends when it is next drawn */
} bh_on_end;

typedef struct bh_mixer_config {
    size_t size;

    /* Each array has an entry for each source. Other calls name a source by its index in them. */
    int64_t sources;
    const char *const *names; /* all different */

    /* Finite, at least 0, and not all 0. A source of weight 0 is never drawn, whatever a policy
     * says. NULL weighs the sources by their lengths. */
    const double *weights;

    /* This rank's batches, at least 1, or BH_UNKNOWN_LENGTH (see bh_mixer_confirm); NULL if none is
     * known. Where ranks differ the shortest counts, with a warning if that leaves batches out. */
    const int64_t *lengths;
    const bh_on_end *on_end; /* NULL cycles them all */

    int64_t steps; /* the most that the run takes; 0 for no limit */
    uint64_t seed;

    /* A script that sets the weights, named as in bh_config; both NULL for constant weights. It
     * needs the run's progress, so it needs `steps` unless the lengths tell where the run ends. */
    const char *policy;
    const char *policy_source;
    const char *params;
    int64_t interval;   /* steps from one run of the script to the next; 0 means 100 */
    bool keep_on_error; /* the same as on_error = BH_ON_ERROR_TRAIN_ALL */
    bool ignore_edits;  /* do not reload the policy's file when its content changes */

    /* These are as in bh_config. */
    bool resuming;
    double time_limit;
    int64_t memory_limit;
    const char *event_log;
    bh_event_fn on_event;
    bh_warning_fn on_warning;
    void *user;
    const bh_transport *transport;
    double sync_timeout;
    const volatile sig_atomic_t *interrupt;
    bh_on_error on_error; /* where a pruner would train on all samples, the weights stay */
} bh_mixer_config;

/* Sets the first `size` bytes of a config to the defaults. For bindings; C has the macro below. */
BH_API void bh_mixer_config_init(bh_mixer_config *config, size_t size);

static inline bh_mixer_config bh_mixer_config_defaults(void) {
    bh_mixer_config config;
    bh_mixer_config_init(&config, sizeof config);
    return config;
}
#define BH_MIXER_CONFIG_INIT bh_mixer_config_defaults()

/* COLLECTIVE. On failure *mixer is NULL and *error, unless `error` is NULL, says why. */
BH_API bh_status bh_mixer_open(const bh_mixer_config *config, bh_mixer **mixer, bh_error *error);

/* Frees the mixer. NULL is allowed. */
BH_API void bh_mixer_close(bh_mixer *mixer);

/* The mixer's latest failure. It belongs to the mixer, and the next failure overwrites it. */
BH_API const bh_error *bh_mixer_error(const bh_mixer *mixer);

/* ---- Steps ----------------------------------------------------------------------------------- */

typedef struct bh_draw {
    size_t size;
    int64_t source;
    int64_t step;  /* counts from 0 */
    int64_t taken; /* batches that this source has given before, over all its passes */
} bh_draw;
#define BH_DRAW_INIT BH_SIZED(bh_draw)

/* Gives the current step's source, and the same again until the mixer is advanced. Returns BH_DONE
 * once the run is over. It is COLLECTIVE when bh_mixer_meeting_due says so. Otherwise it sends no
 * message and runs no script. */
BH_API bh_status bh_mixer_draw(bh_mixer *mixer, bh_draw *draw);

/* Whether the ranks meet in the next draw: to run the policy, or in the first after opening or
 * loading, to check that they stand at the same step. */
BH_API bool bh_mixer_meeting_due(const bh_mixer *mixer);

/* COLLECTIVE. Says whether this rank has got a batch from the source just drawn, for one that may
 * run out unannounced. Returns BH_OK if all ranks have. Otherwise it returns BH_DONE: the source
 * has run out on all, and the host draws again. One that was to cycle is then dropped, and one that
 * never gave a batch is an error. It is not needed where all ranks are known to have a batch. */
BH_API bh_status bh_mixer_confirm(bh_mixer *mixer, bool has_batch);

/* Counts the drawn batch as taken, and moves on to the next step. */
BH_API bh_status bh_mixer_advance(bh_mixer *mixer);

/* Records for the policy the mean loss of `count` samples or tokens of a source, 0 to 2^32 of them.
 * Losses are summed as multiples of 2^-40, so the mean does not depend on their order or on which
 * rank had them. One that is NaN or beyond +-2^32 is counted as not finite, and left out. */
BH_API bh_status bh_mixer_observe(bh_mixer *mixer, int64_t source, double loss, int64_t count);

/* The same for `count` losses, of one sample or token each. */
BH_API bh_status bh_mixer_observe_each(bh_mixer *mixer, int64_t source, const double *losses,
                                       int64_t count);

/* ---- Where the run stands -------------------------------------------------------------------- */

typedef struct bh_mixer_stats {
    size_t size;
    int64_t step;        /* steps taken */
    int64_t total_steps; /* what `step` will be at the end; 0 if that cannot be known ahead */
    double progress;     /* from 0 to 1; it never falls, and is 1 when the run is done */
    int64_t weighings;   /* times that the policy was asked */
    bool done;
} bh_mixer_stats;
#define BH_MIXER_STATS_INIT BH_SIZED(bh_mixer_stats)

BH_API bh_status bh_mixer_get_stats(bh_mixer *mixer, bh_mixer_stats *stats);

typedef struct bh_source_stats {
    size_t size;
    double chance;  /* of being drawn now */
    double loss;    /* the mean over all ranks that the policy last saw; NaN if none */
    int64_t taken;  /* batches */
    int64_t length; /* the shortest over all ranks, or BH_UNKNOWN_LENGTH */
    bool active;    /* it has a weight in the config, and has not been dropped */
} bh_source_stats;
#define BH_SOURCE_STATS_INIT BH_SIZED(bh_source_stats)

BH_API bh_status bh_mixer_get_source(bh_mixer *mixer, int64_t source, bh_source_stats *stats);

/* ---- Changing the policy, and checkpoints ---------------------------------------------------- */

/* As bh_pruner_reload, for a mixer that has a policy. The change is tried at the next interval. */
BH_API bh_status bh_mixer_reload(bh_mixer *mixer, const char *policy, const char *policy_source,
                                 const char *params);

/* COLLECTIVE. Gives every rank the losses that all have observed so far, so that any can save. */
BH_API bh_status bh_mixer_sync(bh_mixer *mixer);

/* As bh_pruner_save and bh_pruner_save_buffer. With a policy and several ranks they are
 * BH_ERROR_ORDER unless the ranks have synced since the last step or loss. bh_checkpoint_describe
 * takes these files too. */
BH_API bh_status bh_mixer_save(bh_mixer *mixer, const char *path);
BH_API bh_status bh_mixer_save_buffer(bh_mixer *mixer, void *buffer, size_t capacity, size_t *size);

/* As bh_pruner_load and bh_pruner_load_buffer; bh_draw.taken then says where each loader goes on.
 * The names and the seed must be the saved run's. So must the weights, lengths, on_end, steps and
 * interval, unless the flag BH_LOAD_NEW_SCHEDULE is given. With it, a source that had run out is
 * drawn again, since it may have more by now. */
BH_API bh_status bh_mixer_load(bh_mixer *mixer, const char *path, unsigned flags);
BH_API bh_status bh_mixer_load_buffer(bh_mixer *mixer, const void *buffer, size_t size,
                                      unsigned flags);

#ifdef __cplusplus
}
#endif

#endif

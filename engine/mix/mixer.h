/* The mixer's parts, for the files that implement billhook/mix.h. */
#ifndef BH_MIX_MIXER_H
#define BH_MIX_MIXER_H

#include "mix/source_set.h"
#include "runner/runner.h"

struct bh_mixer {
    bh_runner runner;
    bh_domain domain; /* the sources */
    bh_source_set set;
    size_t *places; /* in the set, by the host's index */
    union bh_source_message
        *messages;    /* what the ranks exchange: by rank and source, then this rank's */
    bh_source *drawn; /* for the current step, or NULL */
    bool met;         /* the ranks have, since opening or loading */
    int64_t synced_step;
};

extern const bh_job bh_mixer_job;
extern const bh_decision_steps bh_mixer_decision;     /* weighing.c */
extern const bh_checkpoint_steps bh_mixer_checkpoint; /* checkpoint.c */

/* Asks a script for a valid weight for each source, of which an active one's is above 0. The losses
 * of all ranks must have been pooled. Clear the output even after a failure. */
bh_status bh_script_weigh(const bh_script_call *call, const bh_source_set *set, double *weights,
                          bh_script_output *output, bh_error *error);

/* Fails if a policy could not be told how far the run has got. */
bh_status bh_mixer_require_progress(bh_mixer *mixer, const bh_source_set *set);

/* COLLECTIVE. Has the policy set the weights. `status` is how this rank has fared so far. */
bh_status bh_mixer_weigh(bh_mixer *mixer, bh_status status);

/* ---- What the ranks exchange about each source (collective.c) -------------------------------- */

bool bh_mixer_make_messages(bh_mixer *mixer);

/* That all have the same sources. It leaves each one's shortest length. */
bh_status bh_mixer_agree_on_sources(bh_mixer *mixer);

bh_status bh_mixer_pool_losses(bh_mixer *mixer);

/* ---- Events (events.c). They start with "mix_", since pruners may share the log -------------- */

void bh_mixer_log_start(bh_mixer *mixer);
void bh_mixer_log_weights(bh_mixer *mixer, const char *log);
void bh_mixer_log_source_end(bh_mixer *mixer, const bh_source *source);
void bh_mixer_log_done(bh_mixer *mixer);
void bh_mixer_log_checkpoint(void *self, const char *kind, const char *path, size_t bytes);

/* The groups of fields that events and the description of a checkpoint share. */
void bh_event_mix_settings(bh_event *event, const bh_source_set *set);
void bh_event_mix_position(bh_event *event, const bh_source_set *set);

#endif

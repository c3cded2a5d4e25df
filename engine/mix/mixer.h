/* The mixer's parts, for the files that implement billhook/mix.h. */
#ifndef BH_MIX_MIXER_H
#define BH_MIX_MIXER_H

#include "mix/blend.h"
#include "policy/state.h"
#include "policy/steward.h"

/* What a script may look at. Its columns have a value for each source. */
typedef struct bh_mix_context {
    const bh_blend *blend; /* with the losses of all ranks pooled */
    const bh_state *state;
} bh_mix_context;

/* The table through which a mixer runs scripts. */
typedef struct bh_mix_runner {
    bh_script_kind kind;

    /* Fills in a valid weight for each source, of which an active one's is above 0. The caller
     * frees the remains, whether or not the run succeeded. */
    bh_status (*weigh)(const bh_run *run, const bh_mix_context *context, double *weights,
                       bh_remains *remains, bh_error *error);
} bh_mix_runner;

struct bh_mixer {
    bh_heap heap;
    bh_domain domain; /* the sources */
    const bh_mix_runner *runner;
    bh_team team;
    bh_events events;
    bh_steward steward;
    bool scripted; /* it has a policy, or has been promised one */

    bh_blend blend;
    bh_state state;
    size_t *places;           /* in the blend, by the host's index */
    union bh_parcel *parcels; /* what the ranks exchange: by rank and source, then this rank's */
    bh_source *drawn;         /* for the current step, or NULL */
    bool met;                 /* the ranks have, since opening or loading */
    int64_t synced_step;

    bh_error error;
};

/* bh_mixer_open, with the part that the engine only knows as a table. */
bh_status bh_mixer_create(const bh_mixer_config *config, const bh_mix_runner *runner,
                          bh_mixer **mixer, bh_error *error);

/* Fails if a policy could not be told how far the blend's run has got. */
bh_status bh_mixer_require_progress(bh_mixer *mixer, const bh_blend *blend);

/* ---- Collective steps (together.c). A status is how this rank has fared since the last ------- */

bool bh_mixer_make_parcels(bh_mixer *mixer);

/* That all have the same settings, sources and policy. It leaves each source's shortest length. */
bh_status bh_mixer_agree(bh_mixer *mixer, bh_status status);

/* That all stand at the same place of the same run. The ballot brings all but the facts. */
bh_status bh_mixer_stand(bh_mixer *mixer, bh_ballot ballot);

bh_status bh_mixer_pool_losses(bh_mixer *mixer);

/* Has the policy set the weights (weighing.c). */
bh_status bh_mixer_weigh(bh_mixer *mixer, bh_status status);

/* Describes a mixer's checkpoint, for bh_checkpoint_describe (checkpoint.c). */
bh_status bh_mixer_describe(const char *path, bh_events *events, bh_error *error);

#endif

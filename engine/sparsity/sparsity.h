/* The weight pruner's parts, for the files that implement billhook/sparsity.h. */
#ifndef BH_SPARSITY_SPARSITY_H
#define BH_SPARSITY_SPARSITY_H

#include "policy/steward.h"
#include "sparsity/rounds.h"
#include "sparsity/runner.h"

struct bh_sparsity {
    bh_heap heap;
    const bh_sparsity_runner *runner;
    bh_team team;
    bh_events events;
    bh_steward steward;
    bool lower_is_better;

    bh_model model;
    bh_scores scores;
    bh_weight_mask mask;
    bh_rounds rounds;
    bh_state state;

    bh_error error;
};

/* bh_sparsity_open, with the part that the engine only knows as a table. */
bh_status bh_sparsity_create(const bh_sparsity_config *config, const bh_sparsity_runner *runner,
                             bh_sparsity **sparsity, bh_error *error);

/* bh_checkpoint_describe, for a weight pruner's checkpoint. */
bh_status bh_sparsity_describe(const char *path, bh_events *events, bh_error *error);

#endif

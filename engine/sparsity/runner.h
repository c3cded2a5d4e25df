/* The table through which a weight pruner runs scripts. */
#ifndef BH_SPARSITY_RUNNER_H
#define BH_SPARSITY_RUNNER_H

#include "policy/run.h"
#include "policy/state.h"
#include "sparsity/model.h"
#include "sparsity/scores.h"

/* What a script may look at. It changes none of it. */
typedef struct bh_round_context {
    int64_t round;
    int64_t rounds;
    size_t target; /* how many weights are to remain */
    const bh_weight_mask *mask;
    const bh_model *model;
    const bh_scores *scores;
    const bh_state *state;
} bh_round_context;

/* What it proposes. The caller frees the parts, whether or not the run succeeded. */
typedef struct bh_survivors {
    bh_mask *bits;
    bh_remains remains;
} bh_survivors;

typedef struct bh_sparsity_runner {
    bh_script_kind kind;
    bh_status (*prune)(const bh_run *run, const bh_round_context *context, bh_survivors *survivors,
                       bh_error *error);
} bh_sparsity_runner;

#endif

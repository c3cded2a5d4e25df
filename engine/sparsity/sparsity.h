/* The weight pruner's parts, for the files that implement billhook/sparsity.h. */
#ifndef BH_SPARSITY_SPARSITY_H
#define BH_SPARSITY_SPARSITY_H

#include "runner/runner.h"
#include "sparsity/model.h"
#include "sparsity/rounds.h"

struct bh_sparsity {
    bh_runner runner;
    bool lower_is_better;

    bh_model model;
    bh_scores scores;
    bh_weight_mask mask;
    bh_rounds rounds;
};

extern const bh_job bh_sparsity_job;
extern const bh_decision_steps bh_sparsity_decision;     /* pruning.c */
extern const bh_checkpoint_steps bh_sparsity_checkpoint; /* checkpoint.c */

/* A mask's hash for the ranks to compare. A single process need not work it out, and gets 0. */
uint64_t bh_sparsity_digest(const bh_sparsity *sparsity, const bh_mask *bits);

/* ---- Asking a script for a round's mask ------------------------------------------------------ */

/* What a script may look at. It changes none of it. */
typedef struct bh_round_context {
    int64_t round;
    int64_t rounds;
    size_t target; /* how many weights are to remain */
    const bh_weight_mask *mask;
    const bh_model *model;
    const bh_scores *scores;
} bh_round_context;

/* Gives the weights that are to remain. Free them and the output even after a failure. */
bh_status bh_script_prune(const bh_script_call *call, const bh_round_context *context,
                          bh_mask **survivors, bh_script_output *output, bh_error *error);

/* ---- Events and warnings (events.c) ---------------------------------------------------------- */

void bh_sparsity_log_start(bh_sparsity *sparsity);
void bh_sparsity_log_metric(bh_sparsity *sparsity, int64_t round);

/* These two follow a change of the mask, which held `before`. `log` is the script's. */
void bh_sparsity_log_prune(bh_sparsity *sparsity, const bh_mask *before, double seconds,
                           const char *log);
void bh_sparsity_log_narrow(bh_sparsity *sparsity, const bh_mask *before);

void bh_sparsity_log_checkpoint(void *self, const char *kind, const char *path, size_t bytes);

/* The fields that the start and the description of a checkpoint share. */
void bh_event_schedule(bh_event *event, const bh_rounds *rounds, uint64_t seed);

#endif

/* A pruner as the commands drive it. Every call that returns false has said why. */
#ifndef CLI_RUN_H
#define CLI_RUN_H

#include "billhook.h"
#include "io/losses.h"
#include "usage/options.h"

typedef struct run {
    bh_pruner *pruner;
    bh_plan plan; /* the latest */
    bool done;
    bool whole_steps;

    /* Room for a chunk of the plan. Long reads are much quicker than short ones. */
    int64_t chunk;
    int64_t *ids;
    float *weights;
} run;

/* Plans are handed on, and losses reported, this many at a time. */
enum {
    PIECE_SIZE = LOSSES_LARGEST_BATCH
};

typedef struct piece {
    int64_t count;
    int64_t ids[PIECE_SIZE];
    float weights[PIECE_SIZE];
} piece;

typedef bool (*piece_fn)(void *context, const piece *part);

/* Opens the policy that the first operand names, with the engine's warnings on standard error,
 * hands it the input's other columns, and loads the checkpoint that --resume names. */
bool run_open(run *self, const options *opts, const losses *input);

/* The same run as one shard, which therefore reads whole plans, and without warnings or events. */
bool run_open_unsharded(run *self, const options *opts, const losses *input);

/* Also for a run that is all zeros, or failed to open. */
void run_close(run *self);

/* Whether a call on the run's pruner succeeded. */
bool run_check(const run *self, bh_status status);

/* Makes the next plan, or sets `done`. */
bool run_plan(run *self);

/* Reads this shard's part of the plan in order, and hands each piece to `visit` unless NULL. */
bool run_read(const run *self, piece_fn visit, void *context);

/* The same for what one process would read, from the shards of all ranks. Collective. */
bool run_read_all_ranks(const run *self, piece_fn visit, void *context);

/* Collective; rank 0 writes the file. */
bool run_save(const run *self, const char *path);

/* Counts the rest of the plan as trained. */
bool run_finish_epoch(const run *self);

#endif

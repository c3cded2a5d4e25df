/* The sections of a checkpoint, both ways. docs/checkpoints.md has the format. */
#ifndef BH_PRUNE_CHECKPOINT_H
#define BH_PRUNE_CHECKPOINT_H

#include "prune/pruner.h"

/* For writing a pruner, or with NULL for telling a reader which sections are known. */
bh_contents bh_checkpoint_contents(const bh_pruner *pruner);

typedef struct bh_checkpoint {
    /* The head: small, and enough to describe a checkpoint or to refuse it. */
    bh_settings settings; /* only those that plans depend on */
    bh_attached attached; /* names and hashes, without values */
    bh_policy policy;

    /* The body, and the course's schedule, which belongs to the head. */
    bh_course course;
    bh_reports reports;
} bh_checkpoint;

/* Start from zeros, and clear the checkpoint even after a failure. */
bh_status bh_checkpoint_read_head(bh_reader *reader, bh_checkpoint *checkpoint);
bh_status bh_checkpoint_read_body(bh_reader *reader, const bh_domain *domain,
                                  bh_checkpoint *checkpoint);
void bh_checkpoint_clear(bh_checkpoint *checkpoint);

/* bh_checkpoint_describe, for a pruner's own. */
bh_status bh_pruner_describe(const char *path, bh_events *events, bh_error *error);

#endif

/* Turning an epoch's reports into the latest scores and signals.
 *
 * Where it can, a merge writes over the reports, and the old scores' array takes the next epoch's.
 * That saves 4 bytes a sample and a pass over memory. So between a merge and its commit or undo,
 * nothing may read or make a report. */
#ifndef BH_PRUNE_MERGE_H
#define BH_PRUNE_MERGE_H

#include "prune/reports.h"

typedef struct bh_decay {
    double factor;
    bool from_zero;
} bh_decay;

/* The caller releases the first two. Either is NULL if memory ran out. */
typedef struct bh_merged {
    bh_stored *latest;
    bh_mask *reported;
    size_t non_finite;
} bh_merged;

bh_merged bh_merge(bh_reports *reports, size_t channel, const bh_stored *before, bh_decay decay);

/* Gives back the reports that any merge has written over. */
void bh_merge_undo(bh_reports *reports);

/* Forgets all reports, for a new epoch. `before` has what each channel was merged with, which is
 * fit only to be released afterwards. */
void bh_merge_commit(bh_reports *reports, bh_stored *const *before);

/* Some of the scores that merging the losses would give, and how many of all are not finite. */
void bh_merge_preview(const bh_reports *reports, const bh_stored *before, bh_decay decay,
                      size_t first, size_t count, float *scores);
size_t bh_merge_count_non_finite(const bh_reports *reports);

#endif

/* What is known about each sample when an epoch begins. Each epoch makes a new history from the
 * last, and that replaces the old one only once the plan is valid. */
#ifndef BH_PRUNE_HISTORY_H
#define BH_PRUNE_HISTORY_H

#include "column/stored.h"
#include "column/tally.h"
#include "prune/reports.h"

/* ---- Merging --------------------------------------------------------------------------------- */

/* Turning an epoch's reports into the latest scores and signals.
 *
 * Where it can, a merge writes over the reports, and the old scores' array takes the next epoch's.
 * That saves 4 bytes a sample and a pass over memory. So between a merge and its commit or undo,
 * nothing may read or make a report. */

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

/* ---- The history ----------------------------------------------------------------------------- */

typedef struct bh_history {
    bh_stored *latest[BH_MAX_CHANNELS]; /* float32: the losses, then the signals */
    bh_stored *decayed;                 /* the losses' running means; NULL without decay */
    bh_mask *seen;                      /* has ever reported a loss */
    bh_mask *reported;                  /* did so in the last epoch */
    bh_mask *trained;                   /* was in the last plan, before the cursor */
    bh_tally *age;                      /* epochs since the last report, for those seen */
    bh_tally *visits;                   /* epochs trained in */
    bh_tally *rest;                     /* epochs since last trained in */
    int64_t non_finite;                 /* losses, in all epochs */
} bh_history;

static inline bh_stored *bh_history_scores(const bh_history *history) {
    return history->decayed ? history->decayed : history->latest[BH_LOSS_CHANNEL];
}

/* These return false when memory runs out. The new history must be cleared either way. */
bool bh_history_start(bh_history *history, const bh_domain *domain, size_t channels);

/* `trained` is NULL before the first plan, when only scores can have come in. This merges
 * the reports, so bh_merge_commit or bh_merge_undo must follow. */
bool bh_history_next(bh_history *next, const bh_history *history, bh_reports *reports,
                     bh_mask *trained, bh_decay decay);

void bh_history_clear(bh_history *history);

#endif

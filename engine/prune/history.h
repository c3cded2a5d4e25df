/* What is known about each sample when an epoch begins. Each epoch makes a new history from the
 * last, and that replaces the old one only once the plan is valid. */
#ifndef BH_PRUNE_HISTORY_H
#define BH_PRUNE_HISTORY_H

#include "column/stored.h"
#include "column/tally.h"
#include "prune/merge.h"

typedef struct bh_history {
    bh_stored *latest[BH_MAX_CHANNELS]; /* float32: the scores, then the signals */
    bh_mask *seen;                      /* has ever reported a loss */
    bh_mask *reported;                  /* did so in the last epoch */
    bh_mask *trained;                   /* was in the last plan, before the cursor */
    bh_tally *age;                      /* epochs since the last report, for those seen */
    bh_tally *visits;                   /* epochs trained in */
    bh_tally *rest;                     /* epochs since last trained in */
    int64_t non_finite;                 /* losses, in all epochs */
} bh_history;

/* These return false when memory runs out. The new history must be cleared either way. */
bool bh_history_start(bh_history *history, const bh_domain *domain, size_t channels);

/* `trained` is NULL before the first plan, when only scores can have come in. This merges
 * the reports, so bh_merge_commit or bh_merge_undo must follow. */
bool bh_history_next(bh_history *next, const bh_history *history, bh_reports *reports,
                     bh_mask *trained, bh_decay decay);

void bh_history_clear(bh_history *history);

#endif

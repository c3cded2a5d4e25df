/* What the host has reported in the current epoch: a dense array for the losses and one for each
 * signal. A sample keeps its largest loss, with the signals that came with it; among equal losses,
 * the largest of each signal. That ignores the order of reports and may be repeated, so all-reduces
 * can join the ranks' arrays. */
#ifndef BH_PRUNE_REPORTS_H
#define BH_PRUNE_REPORTS_H

#include "billhook.h"
#include "column/mask.h"
#include "column/stored.h"

/* Channel 0 holds the losses, and channel 1 + i the ith signal. */
enum {
    BH_LOSS_CHANNEL = 0,
    BH_MAX_CHANNELS = 1 + BH_MAX_SIGNALS
};

typedef struct bh_reports {
    const bh_domain *domain;
    size_t channels;
    /* Whole blocks, which hold -inf for no report, and +inf for one that was not finite. */
    float *fresh[BH_MAX_CHANNELS];
    bh_stored *arrays[BH_MAX_CHANNELS];    /* their owners */
    bh_mask *overwritten[BH_MAX_CHANNELS]; /* who had reported, while a merge has the array */
    bh_stored *adjusted; /* NULL, or the losses with a covariate taken out, as of the last merge */
} bh_reports;

/* Returns false when memory runs out. The reports must be closed either way. */
bool bh_reports_open(bh_reports *reports, const bh_domain *domain, size_t channels);
void bh_reports_close(bh_reports *reports);

/* The length of one channel's array. */
static inline size_t bh_reports_stride(const bh_reports *reports) {
    return reports->domain->blocks * BH_BLOCK;
}

/* What a merge takes from a channel. */
static inline const float *bh_reports_to_merge(const bh_reports *reports, size_t channel) {
    return channel == BH_LOSS_CHANNEL && reports->adjusted ? reports->adjusted->values
                                                           : reports->fresh[channel];
}

void bh_reports_drop_adjusted(bh_reports *reports);

/* Forgets all reports, for a new epoch. */
void bh_reports_reset(bh_reports *reports);

/* The samples that have a loss; NULL when memory runs out. */
bh_mask *bh_reports_mask(const bh_reports *reports);

static inline float bh_as_report(double value) {
    const float rounded = (float)value + 0.0F;                    /* adding 0 turns -0 into +0 */
    const float capped = rounded < INFINITY ? rounded : INFINITY; /* NaN too */
    return capped == -INFINITY ? INFINITY : capped;
}

static inline void bh_merge_report(float *slot, float report) {
    *slot = report > *slot ? report : *slot;
}

/* A loss that replaces a smaller one takes that one's signals away. */
static inline void bh_report_loss(bh_reports *reports, size_t id, float loss) {
    if (loss <= reports->fresh[BH_LOSS_CHANNEL][id])
        return;
    reports->fresh[BH_LOSS_CHANNEL][id] = loss;
    for (size_t channel = 1; channel < reports->channels; channel++)
        reports->fresh[channel][id] = -INFINITY;
}

/* Follows bh_report_loss for the `loss` that the signal came with. */
static inline void bh_report_signal(bh_reports *reports, size_t channel, size_t id, float loss,
                                    float signal) {
    if (loss == reports->fresh[BH_LOSS_CHANNEL][id])
        bh_merge_report(&reports->fresh[channel][id], signal);
}

#endif

#include "prune/history.h"

#include <stdatomic.h>

#include "column/formula.h"

bool bh_history_start(bh_history *history, const bh_domain *domain, size_t channels) {
    *history = (bh_history){0};
    bh_column *missing = bh_column_constant(domain, NAN);
    bh_stored *nothing = missing ? bh_column_round(missing) : NULL;
    bh_column_release(missing);
    if (!nothing)
        return false;
    history->latest[BH_LOSS_CHANNEL] = nothing;
    for (size_t channel = 1; channel < channels; channel++)
        history->latest[channel] = (bh_stored *)bh_column_retain(&nothing->column);

    history->seen = bh_mask_none(domain);
    history->age = bh_tally_new(domain);
    if (!history->seen || !history->age)
        return false;
    history->reported = bh_mask_retain(history->seen);
    history->trained = bh_mask_retain(history->seen);
    history->visits = (bh_tally *)bh_column_retain(&history->age->column);
    history->rest = (bh_tally *)bh_column_retain(&history->age->column);
    return true;
}

void bh_history_clear(bh_history *history) {
    for (size_t channel = 0; channel < BH_MAX_CHANNELS; channel++)
        bh_column_release((bh_column *)history->latest[channel]);
    bh_mask_release(history->seen);
    bh_mask_release(history->reported);
    bh_mask_release(history->trained);
    bh_column_release((bh_column *)history->age);
    bh_column_release((bh_column *)history->visits);
    bh_column_release((bh_column *)history->rest);
    *history = (bh_history){0};
}

typedef struct merging {
    const float *fresh;
    const bh_stored *before;
    bh_stored *after;
    bh_mask *reported; /* or NULL */
    bh_decay decay;
    atomic_size_t non_finite;
} merging;

static void apply_decay(bh_decay decay, const float *fresh, const float *before, float *after) {
    for (size_t i = 0; i < BH_BLOCK; i++) {
        const bool missing = isnan(before[i]);
        if (isfinite(fresh[i]) && (!missing || decay.from_zero))
            after[i] =
                (float)(decay.factor * (missing ? 0 : before[i]) + (1 - decay.factor) * fresh[i]);
    }
}

static void merge_slice(void *job, bh_slice slice) {
    merging *merge = job;
    const bh_kernels *kernels = merge->before->column.domain->kernels;
    uint64_t unused[BH_BLOCK_WORDS];
    size_t non_finite = 0;
    for (size_t block = slice.first_block; block < slice.end_block; block++) {
        const float *fresh = merge->fresh + block * BH_BLOCK;
        const float *before = bh_stored_block(merge->before, block);
        float *after = bh_stored_block(merge->after, block);
        non_finite += kernels->merge(
            fresh, before, after, merge->reported ? bh_mask_block(merge->reported, block) : unused);
        if (merge->decay.factor > 0)
            apply_decay(merge->decay, fresh, before, after);
    }
    merge->non_finite += non_finite;
}

static bool merge_reports(bh_history *next, const bh_history *history, const bh_reports *reports,
                          bh_decay decay) {
    next->reported = bh_mask_none(reports->domain);
    if (!next->reported)
        return false;
    for (size_t channel = 0; channel < reports->channels; channel++) {
        next->latest[channel] = bh_stored_new(reports->domain, BH_STORAGE_F32);
        if (!next->latest[channel])
            return false;
        const bool losses = channel == BH_LOSS_CHANNEL;
        merging merge = {
            .fresh = reports->fresh[channel],
            .before = history->latest[channel],
            .after = next->latest[channel],
            .reported = losses ? next->reported : NULL,
            .decay = losses ? decay : (bh_decay){0},
        };
        bh_for_slices(reports->domain, merge_slice, &merge);
        if (losses)
            next->non_finite = history->non_finite + (int64_t)merge.non_finite;
    }
    bh_mask_seal(next->reported);
    next->seen = bh_mask_either(history->seen, next->reported);
    next->age = bh_tally_next(history->age, history->seen, next->reported);
    return next->seen && next->age;
}

static bool count_training(bh_history *next, const bh_history *history, bh_mask *trained) {
    if (!trained) {
        next->trained = bh_mask_retain(history->trained);
        next->visits = (bh_tally *)bh_column_retain(&history->visits->column);
        next->rest = (bh_tally *)bh_column_retain(&history->rest->column);
        return true;
    }
    next->trained = bh_mask_retain(trained);
    next->visits = bh_tally_next(history->visits, trained, NULL);
    bh_mask *resting = bh_mask_invert(trained);
    next->rest = resting ? bh_tally_next(history->rest, resting, trained) : NULL;
    bh_mask_release(resting);
    return next->visits && next->rest;
}

bool bh_history_next(bh_history *next, const bh_history *history, const bh_reports *reports,
                     bh_mask *trained, bh_decay decay) {
    *next = (bh_history){0};
    return merge_reports(next, history, reports, decay) && count_training(next, history, trained);
}

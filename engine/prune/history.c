#include "prune/history.h"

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

static bool merge_reports(bh_history *next, const bh_history *history, bh_reports *reports,
                          bh_decay decay) {
    for (size_t channel = 0; channel < reports->channels; channel++) {
        const bool losses = channel == BH_LOSS_CHANNEL;
        const bh_merged merged =
            bh_merge(reports, channel, history->latest[channel], losses ? decay : (bh_decay){0});
        next->latest[channel] = merged.latest;
        if (!merged.reported)
            return false;
        if (losses) {
            next->reported = merged.reported;
            next->non_finite = history->non_finite + (int64_t)merged.non_finite;
        } else {
            bh_mask_release(merged.reported);
        }
    }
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

bool bh_history_next(bh_history *next, const bh_history *history, bh_reports *reports,
                     bh_mask *trained, bh_decay decay) {
    *next = (bh_history){0};
    return merge_reports(next, history, reports, decay) && count_training(next, history, trained);
}

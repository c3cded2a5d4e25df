/* The step path: checking a batch, then storing its losses and reducing them. It runs no script
 * and allocates nothing, and a batch is checked whole before any of it is stored. */
#include <inttypes.h>

#include "base/error.h"
#include "base/sized.h"
#include "prune/pruner.h"

/* Values are converted this many at a time, on the stack. */
enum {
    PIECE = 256
};

static size_t piece_length(size_t first, size_t end) {
    return end - first < PIECE ? end - first : PIECE;
}

/* ---- Checking -------------------------------------------------------------------------------- */

static bh_status check_arrays(bh_pruner *pruner, const bh_batch *batch) {
    bh_error *error = &pruner->error;
    if (batch->count < 0)
        return BH_FAIL(error, BH_ERROR_ARGUMENT, "a batch cannot have %" PRId64 " samples",
                       batch->count);
    if (batch->count > 0 && (!batch->ids || !batch->losses))
        return BH_FAIL(error, BH_ERROR_ARGUMENT, "the batch's %s are NULL",
                       batch->ids ? "losses" : "ids");
    if (!bh_dtype_is_float(batch->dtype))
        return BH_FAIL(error, BH_ERROR_ARGUMENT,
                       "losses must be float32, float16, bfloat16 or float64, not dtype %d",
                       (int)batch->dtype);
    if (batch->signals && pruner->settings.signal_count == 0)
        return BH_FAIL(error, BH_ERROR_ARGUMENT, "the batch has signals, but none was declared");
    if (batch->signals && !bh_dtype_is_known(batch->signal_dtype))
        return BH_FAIL(error, BH_ERROR_ARGUMENT, "the batch's signals have the unknown dtype %d",
                       (int)batch->signal_dtype);
    return BH_OK;
}

static bh_status check_timing(bh_pruner *pruner, const bh_batch *batch, bool score_only) {
    if (score_only && !pruner->course.schedule.done)
        return BH_OK;
    BH_TRY(bh_pruner_require_plan(pruner, "report a batch"));
    if (batch->epoch != 0 && batch->epoch != pruner->course.schedule.epoch)
        return BH_FAIL(&pruner->error, BH_ERROR_ORDER,
                       "the batch is from epoch %" PRId64 ", but the current epoch is %" PRId64
                       ": the next epoch was probably planned before this batch's losses came in",
                       batch->epoch, pruner->course.schedule.epoch);
    return BH_OK;
}

static bh_status check_ids(bh_pruner *pruner, const bh_batch *batch, bool score_only) {
    const bh_mask *planned = score_only ? NULL : pruner->course.lineup.sequence->members;
    const float *fresh = pruner->reports.fresh[BH_LOSS_CHANNEL];
    const size_t samples = pruner->domain.length;
    for (int64_t i = 0; i < batch->count; i++) {
        const int64_t id = batch->ids[i];
        if ((uint64_t)id >= samples)
            return BH_FAIL(&pruner->error, BH_ERROR_ARGUMENT,
                           "id %" PRId64 " (entry %" PRId64
                           " of the batch) is out of range: ids go from 0 to %zu",
                           id, i, samples - 1);
        __builtin_prefetch(fresh + id, 1);
        if (planned && !bh_mask_has(planned, (size_t)id))
            return BH_FAIL(&pruner->error, BH_ERROR_ARGUMENT,
                           "id %" PRId64 " (entry %" PRId64 " of the batch) is not in the plan of "
                           "epoch %" PRId64 ": the batch is probably from an earlier plan, another "
                           "sampler or validation (a score-only report takes any id)",
                           id, i, pruner->course.schedule.epoch);
    }
    return BH_OK;
}

static bh_status accept(bh_pruner *pruner, const bh_batch *given, bool score_only,
                        bh_batch *batch) {
    *batch = (bh_batch){0};
    BH_TRY(bh_sized_read(batch, sizeof *batch, given, "bh_batch", &pruner->error));
    BH_TRY(check_timing(pruner, batch, score_only));
    BH_TRY(check_arrays(pruner, batch));
    return check_ids(pruner, batch, score_only);
}

static bh_status check_tokens(const bh_tokens *tokens, int64_t count, bh_error *error) {
    if (tokens->length < 0 || (!tokens->offsets && count > 0 && tokens->length > INT64_MAX / count))
        return BH_FAIL(error, BH_ERROR_ARGUMENT, "a batch cannot have a length of %" PRId64,
                       tokens->length);
    for (int64_t i = 0; tokens->offsets && i <= count; i++)
        if (tokens->offsets[i] < (i ? tokens->offsets[i - 1] : 0) ||
            tokens->offsets[i] > tokens->length)
            return BH_FAIL(error, BH_ERROR_ARGUMENT,
                           "offset %" PRId64 " is %" PRId64
                           ", but offsets must rise within the length of %" PRId64,
                           i, tokens->offsets[i], tokens->length);
    return BH_OK;
}

/* ---- Storing --------------------------------------------------------------------------------- */

static void store_signals(bh_pruner *pruner, const bh_batch *batch, size_t first, size_t count) {
    double values[PIECE];
    for (size_t signal = 0; batch->signals && signal < pruner->settings.signal_count; signal++) {
        if (!batch->signals[signal])
            continue;
        bh_dtype_widen(batch->signal_dtype, batch->signals[signal], first, count, values);
        for (size_t i = 0; i < count; i++)
            bh_report(pruner->reports.fresh[1 + signal], (size_t)batch->ids[first + i], values[i]);
    }
}

/* Returns the weighted sum of the losses, or 0 without weights. */
static double store_samples(bh_pruner *pruner, const bh_batch *batch, const bh_weights *weights) {
    float *fresh = pruner->reports.fresh[BH_LOSS_CHANNEL];
    double losses[PIECE];
    double sum = 0;
    for (size_t first = 0; first < (size_t)batch->count; first += PIECE) {
        const size_t count = piece_length(first, (size_t)batch->count);
        const int64_t *ids = batch->ids + first;
        bh_dtype_widen(batch->dtype, batch->losses, first, count, losses);
        for (size_t i = 0; weights && i < count; i++) {
            const float weight = bh_weight_of(weights, (size_t)ids[i]);
            sum += weight * losses[i];
            if (batch->weights)
                batch->weights[first + i] = weight;
        }
        for (size_t i = 0; i < count; i++)
            bh_report(fresh, (size_t)ids[i], losses[i]);
        store_signals(pruner, batch, first, count);
    }
    return sum;
}

typedef struct token_total {
    double sum;
    int64_t count;
} token_total;

static token_total total_tokens(const bh_batch *batch, const bh_tokens *tokens, int64_t sample) {
    const int64_t *offsets = tokens->offsets;
    const size_t start = (size_t)(offsets ? offsets[sample] : sample * tokens->length);
    const size_t end = (size_t)(offsets ? offsets[sample + 1] : (sample + 1) * tokens->length);
    token_total total = {0};
    double losses[PIECE];
    for (size_t first = start; first < end; first += PIECE) {
        const size_t count = piece_length(first, end);
        bh_dtype_widen(batch->dtype, batch->losses, first, count, losses);
        for (size_t i = 0; i < count; i++) {
            const bool unmasked = !tokens->mask || tokens->mask[first + i];
            total.sum += unmasked ? losses[i] : 0;
            total.count += unmasked;
        }
    }
    return total;
}

static void store_tokens(bh_pruner *pruner, const bh_batch *batch, bh_tokens *tokens) {
    tokens->weighted_sum = 0;
    tokens->unmasked = 0;
    for (int64_t i = 0; i < batch->count; i++) {
        const size_t id = (size_t)batch->ids[i];
        const float weight =
            tokens->score_only ? 1 : bh_weight_of(&pruner->course.lineup.weights, id);
        if (batch->weights)
            batch->weights[i] = weight;
        const token_total total = total_tokens(batch, tokens, i);
        if (total.count == 0)
            continue;
        tokens->weighted_sum += weight * total.sum;
        tokens->unmasked += total.count;
        bh_report(pruner->reports.fresh[BH_LOSS_CHANNEL], id, total.sum / (double)total.count);
        store_signals(pruner, batch, (size_t)i, 1);
    }
}

/* ---- The calls ------------------------------------------------------------------------------- */

bh_status bh_pruner_observe(bh_pruner *pruner, const bh_batch *batch, double *weighted_mean) {
    bh_batch checked;
    BH_TRY(accept(pruner, batch, false, &checked));
    const double sum = store_samples(pruner, &checked, &pruner->course.lineup.weights);
    if (weighted_mean)
        *weighted_mean = checked.count ? sum / (double)checked.count : 0;
    return BH_OK;
}

bh_status bh_pruner_score(bh_pruner *pruner, const bh_batch *batch) {
    bh_batch checked;
    BH_TRY(accept(pruner, batch, true, &checked));
    store_samples(pruner, &checked, NULL);
    return BH_OK;
}

bh_status bh_pruner_observe_tokens(bh_pruner *pruner, const bh_batch *batch, bh_tokens *tokens) {
    bh_tokens layout = {0};
    bh_batch checked;
    BH_TRY(bh_sized_read(&layout, sizeof layout, tokens, "bh_tokens", &pruner->error));
    BH_TRY(accept(pruner, batch, layout.score_only, &checked));
    BH_TRY(check_tokens(&layout, checked.count, &pruner->error));
    store_tokens(pruner, &checked, &layout);
    bh_sized_write(tokens, &layout, sizeof layout);
    return BH_OK;
}

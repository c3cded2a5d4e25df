/* The CPU as a device. It allocates nothing, and checks a batch whole before it stores any of it.
 */
#include "base/dtype.h"
#include "base/error.h"
#include "prune/devices.h"

/* Values are converted this many at a time, on the stack. */
enum {
    PIECE = 256
};

static size_t piece_length(size_t first, size_t end) {
    return end - first < PIECE ? end - first : PIECE;
}

/* ---- Checking -------------------------------------------------------------------------------- */

static bh_status check_ids(const bh_device *device, const bh_step *step, bh_error *error) {
    const bh_mask *planned = step->score_only ? NULL : bh_device_planned(device);
    const float *fresh = device->reports->fresh[BH_LOSS_CHANNEL];
    const size_t samples = device->reports->domain->length;
    const int64_t *ids = step->batch->ids;
    const int64_t count = step->batch->count;
    for (int64_t i = 0; i < count; i++) {
        const int64_t id = ids[i];
        if ((uint64_t)id >= samples)
            return bh_device_blame(device, (bh_fault){BH_FAULT_RANGE, i, id, 0}, error);
        __builtin_prefetch(fresh + id, 1);
        if (planned && !bh_mask_has(planned, (size_t)id))
            return bh_device_blame(device, (bh_fault){BH_FAULT_UNPLANNED, i, id, 0}, error);
    }
    return BH_OK;
}

static bh_status check_offsets(const bh_device *device, const bh_step *step, bh_error *error) {
    const int64_t *offsets = step->tokens->offsets;
    const int64_t length = step->tokens->length;
    for (int64_t i = 0; offsets && i <= step->batch->count; i++)
        if (offsets[i] < (i ? offsets[i - 1] : 0) || offsets[i] > length)
            return bh_device_blame(device, (bh_fault){BH_FAULT_OFFSET, i, offsets[i], length},
                                   error);
    return BH_OK;
}

/* ---- Storing --------------------------------------------------------------------------------- */

/* Stores a piece of the batch, from entry `first` on, whose losses are reports already. */
static void store(bh_reports *reports, const bh_batch *batch, size_t first, size_t count,
                  const float *losses) {
    const int64_t *ids = batch->ids + first;
    if (reports->channels == 1) { /* without a branch on the loss, which would be mispredicted */
        float *fresh = reports->fresh[BH_LOSS_CHANNEL];
        for (size_t i = 0; i < count; i++)
            bh_merge_report(&fresh[ids[i]], losses[i]);
        return;
    }
    for (size_t i = 0; i < count; i++)
        bh_report_loss(reports, (size_t)ids[i], losses[i]);
    double values[PIECE];
    for (size_t signal = 0; batch->signals && 1 + signal < reports->channels; signal++) {
        if (!batch->signals[signal])
            continue;
        bh_dtype_widen(batch->signal_dtype, batch->signals[signal], first, count, values);
        for (size_t i = 0; i < count; i++)
            bh_report_signal(reports, 1 + signal, (size_t)ids[i], losses[i],
                             bh_as_report(values[i]));
    }
}

/* Gives a piece's weights, and the weighted sum of its losses. */
static double weigh(const bh_weights *weights, const int64_t *ids, const double *losses,
                    size_t count, float *restrict found) {
    const bh_weights own = *weights; /* so that the loop is compiled once for each form */
    double sum = 0;
    for (size_t i = 0; i < count; i++) {
        found[i] = bh_weight_of(&own, (size_t)ids[i]);
        sum += found[i] * losses[i];
    }
    return sum;
}

/* Returns the weighted sum of the losses, or 0 without weights. The loops are apart so that the
 * rounding is vectorised, and so that the slots which check_ids asked for have time to arrive:
 * 420 ns for 128 losses of 1.28M, where one loop takes 490. */
static double store_samples(bh_reports *reports, const bh_batch *batch, const bh_weights *weights) {
    double losses[PIECE];
    float scratch[PIECE];
    double sum = 0;
    for (size_t first = 0; first < (size_t)batch->count; first += PIECE) {
        const size_t count = piece_length(first, (size_t)batch->count);
        const int64_t *ids = batch->ids + first;
        bh_dtype_widen(batch->dtype, batch->losses, first, count, losses);
        if (weights)
            sum += weigh(weights, ids, losses, count,
                         batch->weights ? batch->weights + first : scratch);
        for (size_t i = 0; i < count; i++)
            scratch[i] = bh_as_report(losses[i]);
        store(reports, batch, first, count, scratch);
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

static bh_token_totals store_tokens(const bh_device *device, const bh_step *step) {
    const bh_batch *batch = step->batch;
    bh_token_totals totals = {0};
    for (int64_t i = 0; i < batch->count; i++) {
        const size_t id = (size_t)batch->ids[i];
        const float weight =
            step->score_only ? 1 : bh_weight_of(&device->epoch_state->sealed.weights, id);
        if (batch->weights)
            batch->weights[i] = weight;
        const token_total total = total_tokens(batch, step->tokens, i);
        if (total.count == 0)
            continue;
        totals.weighted_sum += weight * total.sum;
        totals.unmasked += total.count;
        const float loss = bh_as_report(total.sum / (double)total.count);
        store(device->reports, batch, (size_t)i, 1, &loss);
    }
    return totals;
}

/* ---- The table ------------------------------------------------------------------------------- */

static bh_status observe(bh_device *device, const bh_step *step, bh_error *error) {
    BH_TRY(check_ids(device, step, error));
    if (step->tokens) {
        BH_TRY(check_offsets(device, step, error));
        *step->totals = store_tokens(device, step);
        return BH_OK;
    }
    const bh_weights *weights = step->score_only ? NULL : &device->epoch_state->sealed.weights;
    const double sum = store_samples(device->reports, step->batch, weights);
    const double mean = step->batch->count ? sum / (double)step->batch->count : 0;
    if (step->mean)
        *step->mean = mean;
    if (step->rounded_mean)
        *step->rounded_mean = (float)mean;
    return BH_OK;
}

static bh_status count_one(int32_t *count, bh_error *error __attribute__((unused))) {
    *count = 1;
    return BH_OK;
}

/* The CPU works on the originals, at once, so it has nothing to copy, wait for or free. */
static bh_status up_to_date(bh_device *device __attribute__((unused)),
                            bh_error *error __attribute__((unused))) {
    return BH_OK;
}

static void free_nothing(bh_device *device __attribute__((unused))) {
}

const bh_device_table bh_cpu_table = {
    .count = count_one,
    .open = up_to_date,
    .close = free_nothing,
    .begin_epoch = up_to_date,
    .observe = observe,
    .wait = up_to_date,
    .collect = up_to_date,
};

/* The step path: checking what the host can see of a batch, and handing it to a device. It runs no
 * script and allocates nothing. */
#include <inttypes.h>

#include "base/error.h"
#include "base/sized.h"
#include "billhook/cuda.h"
#include "prune/pruner.h"

/* ---- Checking -------------------------------------------------------------------------------- */

static bh_status check_arrays(bh_pruner *pruner, const bh_batch *batch) {
    bh_error *error = &pruner->runner.error;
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
    if (score_only && !pruner->epoch_state.schedule.done)
        return BH_OK;
    BH_TRY(bh_pruner_require_plan(pruner, "report a batch"));
    if (batch->epoch != 0 && batch->epoch != pruner->epoch_state.schedule.epoch)
        return BH_FAIL(&pruner->runner.error, BH_ERROR_ORDER,
                       "the batch is from epoch %" PRId64 ", but the current epoch is %" PRId64
                       ": the next epoch was probably planned before this batch's losses came in",
                       batch->epoch, pruner->epoch_state.schedule.epoch);
    return BH_OK;
}

/* Such a loss would not compare with the adjusted ones. */
static bh_status check_covariate(bh_pruner *pruner, const bh_batch *batch) {
    const size_t channel = pruner->settings.covariate;
    if (channel && batch->count > 0 && !(batch->signals && batch->signals[channel - 1]))
        return BH_FAIL(&pruner->runner.error, BH_ERROR_ARGUMENT,
                       "the batch's signals lack the covariate '%s'",
                       bh_settings_covariate(&pruner->settings));
    return BH_OK;
}

static bh_status accept(bh_pruner *pruner, const bh_batch *given, bh_batch *batch, bh_step *step) {
    *batch = (bh_batch){0};
    step->batch = batch;
    BH_TRY(bh_sized_read(batch, sizeof *batch, given, "bh_batch", &pruner->runner.error));
    BH_TRY(check_timing(pruner, step->batch, step->score_only));
    BH_TRY(check_arrays(pruner, step->batch));
    return step->score_only ? BH_OK : check_covariate(pruner, step->batch);
}

static bh_status accept_tokens(bh_pruner *pruner, const bh_batch *batch, bh_batch *checked,
                               const bh_tokens *given, bh_tokens *tokens, bh_step *step) {
    *tokens = (bh_tokens){0};
    BH_TRY(bh_sized_read(tokens, sizeof *tokens, given, "bh_tokens", &pruner->runner.error));
    step->tokens = tokens;
    step->score_only = tokens->score_only;
    BH_TRY(accept(pruner, batch, checked, step));
    const int64_t count = step->batch->count;
    if (tokens->length < 0 || (!tokens->offsets && count > 0 && tokens->length > INT64_MAX / count))
        return BH_FAIL(&pruner->runner.error, BH_ERROR_ARGUMENT,
                       "a batch cannot have a length of %" PRId64, tokens->length);
    return BH_OK;
}

static bh_status run(bh_pruner *pruner, bh_device *device, const bh_step *step) {
    return device->table->observe(device, step, &pruner->runner.error);
}

/* ---- From the host's memory ------------------------------------------------------------------ */

bh_status bh_pruner_observe(bh_pruner *pruner, const bh_batch *batch, double *weighted_mean) {
    bh_batch checked;
    bh_step step = {.mean = weighted_mean};
    BH_TRY(accept(pruner, batch, &checked, &step));
    return run(pruner, &pruner->devices.host, &step);
}

bh_status bh_pruner_score(bh_pruner *pruner, const bh_batch *batch) {
    bh_batch checked;
    bh_step step = {.score_only = true};
    BH_TRY(accept(pruner, batch, &checked, &step));
    return run(pruner, &pruner->devices.host, &step);
}

bh_status bh_pruner_observe_tokens(bh_pruner *pruner, const bh_batch *batch, bh_tokens *tokens) {
    bh_token_totals totals;
    bh_tokens layout;
    bh_batch checked;
    bh_step step = {.totals = &totals};
    BH_TRY(accept_tokens(pruner, batch, &checked, tokens, &layout, &step));
    BH_TRY(run(pruner, &pruner->devices.host, &step));
    layout.weighted_sum = totals.weighted_sum;
    layout.unmasked = totals.unmasked;
    bh_sized_write(tokens, &layout, sizeof layout);
    return BH_OK;
}

/* ---- From a GPU's ---------------------------------------------------------------------------- */

static bh_status run_on_gpu(bh_pruner *pruner, const bh_step *step) {
    BH_TRY(bh_devices_require_gpu(&pruner->devices, &pruner->runner.error));
    return run(pruner, &pruner->devices.device, step);
}

bh_status bh_cuda_observe(bh_pruner *pruner, const bh_batch *batch, void *weighted_mean,
                          void *stream) {
    bh_batch checked;
    bh_step step = {.stream = stream};
    BH_TRY(accept(pruner, batch, &checked, &step));
    if (checked.dtype == BH_FLOAT64)
        step.mean = weighted_mean;
    else
        step.rounded_mean = weighted_mean;
    return run_on_gpu(pruner, &step);
}

bh_status bh_cuda_score(bh_pruner *pruner, const bh_batch *batch, void *stream) {
    bh_batch checked;
    bh_step step = {.score_only = true, .stream = stream};
    BH_TRY(accept(pruner, batch, &checked, &step));
    return run_on_gpu(pruner, &step);
}

bh_status bh_cuda_observe_tokens(bh_pruner *pruner, const bh_batch *batch, const bh_tokens *tokens,
                                 bh_cuda_totals *totals, void *stream) {
    if (!totals)
        return BH_FAIL(&pruner->runner.error, BH_ERROR_ARGUMENT,
                       "the place for the totals is NULL");
    bh_tokens layout;
    bh_batch checked;
    bh_step step = {.totals = (void *)totals, .stream = stream};
    BH_TRY(accept_tokens(pruner, batch, &checked, tokens, &layout, &step));
    return run_on_gpu(pruner, &step);
}


#include "gpu/support/trial.h"

#include <stdlib.h>
#include <string.h>

#include "base/dtype.h"
#include "billhook/cuda.h"
#include "prune/pruner.h"

static const char *const policies[WEIGHT_FORMS] = {
    [ALL_ALIKE] = PLAN("return ctx:keep(ctx.score:ge(700))"),
    [TWO_LEVELS] = PLAN("return ctx:all():thin(ctx.score:lt(2000), 0.3)"),
    [EACH_ITS_OWN] = PLAN("return ctx:keep(ctx.score:ge(700)):weigh(ctx.score / 1000)"),
};

trial *trial_open(weight_form form, uint64_t seed) {
    static const char *const signals[TRIAL_SIGNALS] = {"first", "middle", "last"};
    trial *test = zeroed(1, sizeof *test);
    rig *run = test->run =
        rig_open(.samples = TRIAL_SAMPLES, .policy_source = policies[form], .seed = seed,
                 .signals = signals, .signal_count = TRIAL_SIGNALS);
    rig_score_all(run, loss_is_id);
    rig_plan(run);
    for (int64_t i = 0; i < run->plan.count; i++)
        test->weight_of[run->ids[i]] = run->weights[i];
    for (size_t channel = 0; channel < LENGTH(test->expected); channel++)
        for (size_t id = 0; id < TRIAL_SAMPLES; id++)
            test->expected[channel][id] = -INFINITY;

    bh_pruner *pruner = run->pruner;
    const bh_weights *weights = &pruner->epoch_state.sealed.weights;
    assert_int_equal(weights->each      ? EACH_ITS_OWN
                     : weights->boosted ? TWO_LEVELS
                                        : ALL_ALIKE,
                     form);
    test->device = (bh_device){
        .table = place_table, .epoch_state = &pruner->epoch_state, .reports = &pruner->reports};
    assert_ok(run, place_table->open(&test->device, &pruner->runner.error));
    assert_ok(run, place_table->begin_epoch(&test->device, &pruner->runner.error));
    return test;
}

void trial_check_reports(trial *test) {
    bh_error *error = &test->run->pruner->runner.error;
    assert_ok(test->run, place_table->wait(&test->device, error));
    assert_ok(test->run, place_table->collect(&test->device, error));
    const bh_reports *reports = test->device.reports;
    for (size_t channel = 0; channel < reports->channels; channel++)
        for (size_t id = 0; id < reports->domain->blocks * BH_BLOCK; id++) {
            const float found = reports->fresh[channel][id];
            const float expected = id < TRIAL_SAMPLES ? test->expected[channel][id] : -INFINITY;
            if (found != expected || signbit(found) != signbit(expected))
                check_failed(__FILE__, __LINE__, "channel %zu of sample %zu is %a, not %a", channel,
                             id, found, expected);
        }
}

void trial_close(trial *test) {
    trial_check_reports(test);
    place_table->close(&test->device);
    rig_close(test->run);
    free(test);
}

/* ---- Drawing --------------------------------------------------------------------------------- */

uint64_t trial_draw(trial *test, uint64_t bound) {
    return bh_random_below(test->run->config.seed, test->draws++, bound);
}

int64_t trial_planned_id(trial *test) {
    return test->run->ids[trial_draw(test, (uint64_t)test->run->plan.count)];
}

int64_t trial_unplanned_id(const trial *test) {
    int64_t id = 0;
    while (test->weight_of[id] != 0)
        id++;
    return id;
}

/* Numbers that the type holds, with many ties, and whose sums are exact in any order. */
static double *draw_values(trial *test, bh_dtype dtype, size_t count) {
    double *values = zeroed(count, sizeof *values);
    for (size_t i = 0; i < count; i++) {
        const double whole = (double)trial_draw(test, 256) - (dtype == BH_UINT8 ? 0 : 100);
        values[i] = bh_dtype_is_float(dtype) ? whole / 16 : whole;
    }
    return values;
}

/* ---- Putting a batch in place ---------------------------------------------------------------- */

static uint16_t half_bits(double value) {
    const int sign = signbit(value) ? 0x8000 : 0;
    if (!isfinite(value))
        return (uint16_t)(sign | (isnan(value) ? 0x7e00 : 0x7c00));
    const int exponent = fabs(value) < 0x1p-14 ? -14 : ilogb(value);
    return (uint16_t)(sign | (((exponent + 14) << 10) + (int)ldexp(fabs(value), 10 - exponent)));
}

static uint16_t bfloat_bits(double value) {
    const union {
        float value;
        uint32_t bits;
    } single = {(float)value};
    return (uint16_t)(single.bits >> 16);
}

static const void *place_values(const double *values, bh_dtype dtype, size_t count, size_t shift) {
    const size_t size = bh_dtype_size(dtype);
    void *typed = zeroed(count, size);
    for (size_t i = 0; i < count; i++)
        if (dtype == BH_FLOAT32)
            ((float *)typed)[i] = (float)values[i];
        else if (dtype == BH_FLOAT64)
            ((double *)typed)[i] = values[i];
        else if (dtype == BH_UINT8)
            ((uint8_t *)typed)[i] = (uint8_t)values[i];
        else if (dtype == BH_INT32)
            ((int32_t *)typed)[i] = (int32_t)values[i];
        else if (dtype == BH_INT64)
            ((int64_t *)typed)[i] = (int64_t)values[i];
        else
            ((uint16_t *)typed)[i] = (dtype == BH_FLOAT16 ? half_bits : bfloat_bits)(values[i]);
    const void *placed = place_array(typed, count * size, shift * size);
    free(typed);
    return placed;
}

static size_t loss_count(const sketch *batch) {
    if (!batch->per_token)
        return (size_t)batch->count;
    return (size_t)(batch->offsets ? batch->length : batch->count * batch->length);
}

static bh_step place_step(const sketch *batch, bh_batch *arrays, bh_tokens *tokens) {
    const size_t count = (size_t)batch->count;
    bh_step step = {.batch = arrays, .score_only = batch->score_only, .stream = place_stream()};
    *arrays = (bh_batch){
        .count = batch->count,
        .ids = place_array(batch->ids, count * sizeof(int64_t), 0),
        .losses = place_values(batch->losses, batch->dtype, loss_count(batch), batch->shift),
        .dtype = batch->dtype,
        .signal_dtype = batch->signal_dtype,
        .weights = batch->without_results ? NULL : place_array(NULL, count * sizeof(float), 0),
    };
    if (batch->per_token) {
        *tokens = (bh_tokens){.length = batch->length, .score_only = batch->score_only};
        if (batch->offsets)
            tokens->offsets = place_array(batch->offsets, (count + 1) * sizeof(int64_t), 0);
        if (batch->mask)
            tokens->mask = place_array(batch->mask, loss_count(batch), batch->mask_shift);
        step.tokens = tokens;
        step.totals = place_array(NULL, sizeof(bh_cuda_totals), 0);
    } else if (!batch->without_results && !batch->score_only) {
        step.mean = place_array(NULL, sizeof(double), 0);
        step.rounded_mean = place_array(NULL, sizeof(float), 0);
    }
    return step;
}

/* ---- The model ------------------------------------------------------------------------------- */

typedef struct outcome {
    float *weights;
    long double sum;
    long double magnitude;
    int64_t unmasked;
} outcome;

static void expect_report(float *expected, double value) {
    float stored = (float)value;
    if (!isfinite(stored))
        stored = INFINITY;
    if (stored > *expected)
        *expected = stored == 0 ? 0 : stored;
}

static void model_entry(trial *test, const sketch *batch, double *const *signals, int64_t entry,
                        outcome *model) {
    const int64_t length = batch->per_token ? batch->length : 1;
    const int64_t start = batch->offsets ? batch->offsets[entry] : entry * length;
    const int64_t end = batch->offsets ? batch->offsets[entry + 1] : start + length;
    const int64_t id = batch->ids[entry];
    if (id < 0 || id >= TRIAL_SAMPLES || start < 0 || end < start ||
        end > (int64_t)loss_count(batch))
        return;
    const float weight = model->weights[entry] = batch->score_only ? 1 : test->weight_of[id];

    long double sum = 0;
    int64_t unmasked = 0;
    for (int64_t token = start; weight != 0 && token < end; token++)
        if (!batch->mask || batch->mask[token]) {
            sum += batch->losses[token];
            model->magnitude += weight * fabsl(batch->losses[token]);
            unmasked++;
        }
    if (unmasked == 0)
        return;
    model->sum += weight * sum;
    model->unmasked += unmasked;
    float loss = -INFINITY;
    expect_report(&loss, (double)sum / (double)unmasked);
    const float kept = test->expected[0][id];
    expect_report(&test->expected[0][id], loss);
    for (size_t signal = 0; signal < TRIAL_SIGNALS && loss >= kept; signal++) {
        if (loss > kept)
            test->expected[1 + signal][id] = -INFINITY;
        if (signals[signal])
            expect_report(&test->expected[1 + signal][id], signals[signal][entry]);
    }
}

static double check_results(const sketch *batch, const bh_step *step, const outcome *model) {
    const size_t bytes = (size_t)batch->count * sizeof(float);
    if (step->batch->weights) {
        float *weights = zeroed(bytes, 1);
        float *untouched = zeroed(bytes, 1);
        place_read(weights, step->batch->weights, bytes);
        place_read(untouched, place_array(NULL, bytes, 0), bytes);
        const bool gives_weights = batch->per_token || !batch->score_only;
        assert_memory_equal(weights, gives_weights ? model->weights : untouched, bytes);
        free(weights);
        free(untouched);
    }
    const double tolerance = isfinite(model->magnitude) ? 1e-12 * (double)model->magnitude : 0;
    if (step->totals) {
        bh_token_totals totals;
        place_read(&totals, step->totals, sizeof totals);
        assert_near(totals.weighted_sum, (double)model->sum, tolerance);
        assert_int_equal(totals.unmasked, model->unmasked);
        return totals.weighted_sum;
    }
    double mean = 0;
    if (step->mean) {
        const double count = batch->count ? (double)batch->count : 1;
        float rounded;
        place_read(&mean, step->mean, sizeof mean);
        place_read(&rounded, step->rounded_mean, sizeof rounded);
        assert_near(mean, (double)model->sum / count, tolerance / count);
        assert_same(rounded, (float)mean);
    }
    return mean;
}

/* ---- A report -------------------------------------------------------------------------------- */

static double report(trial *test, const sketch *batch, double *const *signals) {
    bh_batch arrays;
    bh_tokens tokens;
    const bh_step step = place_step(batch, &arrays, &tokens);
    const void *placed[TRIAL_SIGNALS] = {0};
    for (size_t i = 0; i < TRIAL_SIGNALS; i++)
        if (signals[i])
            placed[i] = place_values(signals[i], batch->signal_dtype, (size_t)batch->count, 0);
    arrays.signals = batch->with_signals ? placed : NULL;

    bh_error *error = &test->run->pruner->runner.error;
    const bh_status at_once = place_table->observe(&test->device, &step, error);
    const bh_status status = at_once == BH_OK ? place_table->wait(&test->device, error) : at_once;
    if (batch->complaint)
        assert_refused(test->run, status, BH_ERROR_ARGUMENT, batch->complaint);
    else
        assert_ok(test->run, status);
    if (at_once != BH_OK)
        return NAN;

    outcome model = {.weights = zeroed((size_t)batch->count, sizeof(float))};
    for (int64_t entry = 0; entry < batch->count; entry++)
        model_entry(test, batch, signals, entry, &model);
    const double result = check_results(batch, &step, &model);
    free(model.weights);
    return result;
}

double trial_report_sketch(trial *test, sketch batch) {
    const size_t count = (size_t)batch.count;
    int64_t *ids = zeroed(count, sizeof *ids);
    for (size_t i = 0; i < count; i++)
        ids[i] =
            batch.score_only ? (int64_t)trial_draw(test, TRIAL_SAMPLES) : trial_planned_id(test);
    double *losses = draw_values(test, batch.dtype, loss_count(&batch));
    double *signals[TRIAL_SIGNALS] = {0};
    for (size_t i = 0; batch.with_signals && i < TRIAL_SIGNALS; i += 2)
        signals[i] = draw_values(test, batch.signal_dtype, count);
    batch.ids = batch.ids ? batch.ids : ids;
    batch.losses = batch.losses ? batch.losses : losses;

    const double result = report(test, &batch, signals);
    trial_check_reports(test);
    place_clear();
    for (size_t i = 0; i < TRIAL_SIGNALS; i++)
        free(signals[i]);
    free(losses);
    free(ids);
    return result;
}

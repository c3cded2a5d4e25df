/* What every device must do, through the table. support/trial.c checks each report against a model:
 * its weights and results, every sample's reports, and the bytes around each array. */
#include <float.h>
#include <stdio.h>
#include <stdlib.h>

#include "gpu/support/trial.h"

/* Any byte but 0 keeps a token. */
static uint8_t *draw_mask(trial *test, int64_t tokens) {
    uint8_t *mask = zeroed((size_t)tokens, 1);
    for (int64_t i = 0; i < tokens; i++)
        mask[i] = (uint8_t)(trial_draw(test, 4) ? 1U << trial_draw(test, 8) : 0);
    return mask;
}

/* ---- A loss a sample ------------------------------------------------------------------------- */

TEST(batches_of_any_size_type_and_weight_form) {
    static const int64_t counts[] = {0, 1, 2, 31, 32, 33, 128, 255, 257, 1023, 1025, 5003};
    for (weight_form form = 0; form < WEIGHT_FORMS; form++)
        for (bh_dtype dtype = BH_FLOAT32; dtype <= BH_FLOAT64; dtype++) {
            trial *test = trial_open(form, dtype);
            for (size_t i = 0; i < LENGTH(counts); i++)
                trial_report(test, .count = counts[i], .dtype = dtype, .shift = i % 3);
            trial_close(test);
        }
}

TEST(results_are_optional) {
    trial *test = trial_open(TWO_LEVELS, 1);
    trial_report(test, .count = 2500, .without_results = true);
    trial_report(test, .count = 9, .per_token = true, .length = 40, .without_results = true);
    trial_close(test);
}

TEST(a_score_only_report_takes_any_sample) {
    trial *test = trial_open(EACH_ITS_OWN, 2);
    const int64_t ids[] = {0, trial_unplanned_id(test), TRIAL_SAMPLES - 1};
    trial_report(test, .count = 3, .ids = ids, .score_only = true);
    trial_report(test, .count = 3, .ids = ids, .score_only = true, .per_token = true, .length = 9);
    trial_report(test, .count = 2049, .score_only = true, .with_signals = true);
    trial_close(test);
}

/* Each ordered pair meets on a sample of its own: in one batch, and then in two. */
TEST(any_two_losses_merge_to_the_larger) {
    static const double values[] = {-INFINITY, -57344, -1.5,  -0x1p-24, -0.0, 0,   0x1p-24,
                                    0x1p-14,   1.5,    57344, INFINITY, NAN,  -NAN};
    enum {
        PAIRS = LENGTH(values) * LENGTH(values)
    };
    for (bh_dtype dtype = BH_FLOAT32; dtype <= BH_FLOAT64; dtype++) {
        trial *test = trial_open(ALL_ALIKE, 3);
        int64_t ids[2 * PAIRS];
        double losses[2 * PAIRS];
        for (size_t pair = 0; pair < PAIRS; pair++) {
            ids[pair] = ids[PAIRS + pair] = test->run->ids[pair];
            losses[pair] = values[pair / LENGTH(values)];
            losses[PAIRS + pair] = values[pair % LENGTH(values)];
        }
        trial_report(test, .count = LENGTH(ids), .ids = ids, .losses = losses, .dtype = dtype);
        for (size_t half = 0; half < 2; half++)
            trial_report(test, .count = PAIRS, .ids = test->run->ids + PAIRS,
                         .losses = losses + half * PAIRS, .dtype = dtype);
        trial_close(test);
    }
}

TEST(one_sample_reported_many_times_keeps_its_largest_loss) {
    trial *test = trial_open(TWO_LEVELS, 4);
    int64_t ids[2000];
    double losses[LENGTH(ids)];
    for (size_t i = 0; i < LENGTH(ids); i++) {
        ids[i] = test->run->ids[i % 2];
        losses[i] = (double)trial_draw(test, 1000) - (i % 2 ? 500 : 2000);
    }
    trial_report(test, .count = LENGTH(ids), .ids = ids, .losses = losses);
    trial_close(test);
}

TEST(losses_at_the_edges_of_float32) {
    trial *test = trial_open(ALL_ALIKE, 5);
    static const double singles[] = {FLT_MAX, -FLT_MAX, FLT_TRUE_MIN, -FLT_TRUE_MIN, FLT_MIN};
    static const double doubles[] = {1e39, -1e39, 1e-60, -1e-60, 0.1, 1 + 0x1p-24, 1 + 0x3p-24};
    const int64_t *ids = test->run->ids;
    trial_report(test, .count = LENGTH(singles), .ids = ids, .losses = singles);
    trial_report(test, .count = LENGTH(doubles), .ids = ids + 10, .losses = doubles,
                 .dtype = BH_FLOAT64);
    trial_close(test);
}

TEST(signals_of_every_type) {
    for (bh_dtype dtype = BH_FLOAT32; dtype <= BH_INT64; dtype++) {
        trial *test = trial_open(TWO_LEVELS, dtype);
        trial_report(test, .count = 700, .with_signals = true, .signal_dtype = dtype);
        trial_report(test, .count = 70, .with_signals = true, .signal_dtype = dtype,
                     .per_token = true, .length = 3);
        trial_close(test);
    }
}

/* ---- A loss a token -------------------------------------------------------------------------- */

/* Between them: every width of group, rows split into few and many parts, and ragged ends. */
TEST(padded_rows_of_any_shape) {
    static const int64_t shapes[][2] = {{0, 5},     {3, 0},     {1, 1},     {70, 7},   {65, 129},
                                        {33, 515},  {9, 1031},  {5, 2050},  {5, 4099}, {3, 8191},
                                        {1, 70001}, {3, 33001}, {11, 16390}};
    for (bh_dtype dtype = BH_FLOAT32; dtype <= BH_FLOAT64; dtype++) {
        trial *test = trial_open(EACH_ITS_OWN, dtype);
        for (size_t i = 0; i < 2 * LENGTH(shapes); i++) {
            const int64_t *shape = shapes[i / 2];
            uint8_t *mask = i % 2 ? draw_mask(test, shape[0] * shape[1]) : NULL;
            trial_report(test, .count = shape[0], .per_token = true, .length = shape[1],
                         .mask = mask, .dtype = dtype);
            free(mask);
        }
        trial_close(test);
    }
}

TEST(batches_at_the_limits_of_a_grid) {
    /* More rows than a grid takes at once; the most rows that are split; more parts than threads.
     */
    static const int64_t shapes[][2] = {{66000, 2}, {256, 4097}, {257, 4097}, {1, 600001}};
    trial *test = trial_open(TWO_LEVELS, 6);
    for (size_t i = 0; i < LENGTH(shapes); i++)
        trial_report(test, .count = shapes[i][0], .per_token = true, .length = shapes[i][1],
                     .dtype = BH_FLOAT64);
    trial_close(test);
}

TEST(packed_rows_of_mixed_lengths) {
    static const uint64_t longest[] = {3, 40, 3000, 90000};
    for (bh_dtype dtype = BH_FLOAT32; dtype <= BH_FLOAT64; dtype++) {
        trial *test = trial_open(TWO_LEVELS, dtype);
        for (size_t round = 0; round < 2 * LENGTH(longest); round++) {
            int64_t offsets[100] = {(int64_t)trial_draw(test, 9)};
            const int64_t count = longest[round / 2] > 3000 ? 7 : (int64_t)LENGTH(offsets) - 1;
            for (int64_t i = 0; i < count; i++)
                offsets[i + 1] =
                    offsets[i] + (int64_t)trial_draw(test, i % 3 ? longest[round / 2] : 2);
            const int64_t length = offsets[count] + (int64_t)trial_draw(test, 9);
            uint8_t *mask = round % 2 ? draw_mask(test, length) : NULL;
            trial_report(test, .count = count, .per_token = true, .length = length,
                         .offsets = offsets, .mask = mask, .dtype = dtype, .with_signals = true);
            free(mask);
        }
        trial_close(test);
    }
}

/* Row 0 hides its NaNs, row 1 shows one, and row 2 has no token left, so it reports nothing. */
TEST(a_mask_hides_even_what_is_not_finite) {
    enum {
        ROW = 37
    };
    double losses[3 * ROW];
    uint8_t mask[LENGTH(losses)];
    for (size_t i = 0; i < LENGTH(losses); i++) {
        losses[i] = i % 2 ? (i % 3 ? NAN : -INFINITY) : 2;
        mask[i] = i / ROW < 2 && i % 2 == 0;
    }
    for (bh_dtype dtype = BH_FLOAT32; dtype <= BH_FLOAT64; dtype++) {
        trial *test = trial_open(ALL_ALIKE, 7);
        const int64_t *ids = test->run->ids;
        sketch batch = {.count = 3,
                        .ids = ids,
                        .losses = losses,
                        .dtype = dtype,
                        .mask = mask,
                        .per_token = true,
                        .length = ROW,
                        .with_signals = true};
        mask[ROW + 12] = 0;
        assert_same(trial_report_sketch(test, batch), 2 * ROW);
        mask[ROW + 12] = 1;
        assert_same(trial_report_sketch(test, batch), NAN);
        assert_same(test->device.reports->fresh[0][ids[0]], 2);
        assert_same(test->device.reports->fresh[0][ids[1]], INFINITY);
        assert_same(test->device.reports->fresh[0][ids[2]], -INFINITY);
        trial_close(test);
    }
}

TEST(tokens_at_any_address) {
    for (bh_dtype dtype = BH_FLOAT32; dtype <= BH_FLOAT64; dtype++) {
        trial *test = trial_open(TWO_LEVELS, 8);
        uint8_t *mask = draw_mask(test, 5L * 203);
        for (size_t shift = 0; shift < 9; shift++)
            for (size_t mask_shift = 0; mask_shift < 9; mask_shift += shift ? 8 : 1)
                trial_report(test, .count = 5, .per_token = true, .length = 203, .mask = mask,
                             .dtype = dtype, .shift = shift, .mask_shift = mask_shift);
        free(mask);
        trial_close(test);
    }
}

/* Each row's first loss dwarfs the rest, so that its score is the same in any order, while the last
 * bits of the sum are not. */
TEST(a_sum_is_the_same_every_time_and_at_any_address) {
    static const int64_t shapes[][2] = {{3000, 1}, {300, 100}, {3, 20000}};
    trial *test = trial_open(EACH_ITS_OWN, 9);
    for (size_t i = 0; i < LENGTH(shapes); i++) {
        const int64_t count = shapes[i][0];
        const int64_t length = shapes[i][1];
        int64_t *ids = zeroed((size_t)count, sizeof *ids);
        double *losses = zeroed((size_t)(count * length), sizeof *losses);
        for (int64_t token = 0; token < count * length; token++) {
            ids[token / length] = trial_planned_id(test);
            losses[token] =
                (token % length ? 0 : (double)length) + (double)trial_draw(test, 1000) * 1e-13;
        }
        sketch batch = {.count = count,
                        .ids = ids,
                        .losses = losses,
                        .dtype = BH_FLOAT64,
                        .per_token = length > 1,
                        .length = length};
        const double first = trial_report_sketch(test, batch);
        for (batch.shift = 0; batch.shift < 4; batch.shift++)
            assert_same(trial_report_sketch(test, batch), first);
        free(losses);
        free(ids);
    }
    trial_close(test);
}

/* ---- Bad input ------------------------------------------------------------------------------- */

TEST(a_bad_id_is_named_and_stores_nothing) {
    static const int64_t lengths[] = {0, 5, 20000};
    for (weight_form form = 0; form < WEIGHT_FORMS; form++) {
        trial *test = trial_open(form, 10);
        const int64_t bad[] = {trial_unplanned_id(test),
                               -1,
                               TRIAL_SAMPLES,
                               INT64_MIN,
                               INT64_MAX,
                               (INT64_C(1) << 32) + test->run->ids[0]};
        for (size_t i = 0; i < LENGTH(bad) * LENGTH(lengths); i++) {
            const int64_t id = bad[i / LENGTH(lengths)];
            const int64_t length = lengths[i % LENGTH(lengths)];
            const int64_t ids[] = {trial_planned_id(test), id, trial_planned_id(test)};
            char complaint[200];
            snprintf(complaint, sizeof complaint, "id %lld (entry 1 of the batch) is %s",
                     (long long)id,
                     id == bad[0] ? "not in the plan of epoch 1: the batch is probably"
                                  : "out of range: ids go from 0 to 3000");
            trial_report(test, .count = 3, .ids = ids, .per_token = length > 0, .length = length,
                         .score_only = id != bad[0] && i % 2, .with_signals = true,
                         .complaint = complaint);
        }
        trial_close(test);
    }
}

TEST(bad_offsets_are_named_and_read_nothing) {
    static const struct {
        int64_t offsets[4];
        const char *complaint;
    } cases[] = {
        {{-1, 4, 8, 9}, "offset 0 is -1, but offsets must rise within the length of"},
        {{0, 8, 4, 9}, "offset 2 is 4,"},
        {{0, 4, 8, 60001}, "offset 3 is 60001,"},
        {{0, INT64_MAX, 8, 9}, "offset 1 is 9223372036854775807,"},
        {{0, 4, INT64_MIN, 9}, "offset 2 is -9223372036854775808,"},
    };
    trial *test = trial_open(TWO_LEVELS, 11);
    for (size_t i = 0; i < 2 * LENGTH(cases); i++)
        trial_report(test, .count = 3, .per_token = true, .length = i % 2 ? 60000 : 9,
                     .offsets = cases[i / 2].offsets, .complaint = cases[i / 2].complaint);
    trial_close(test);
}

/* ---- Keeping in step ------------------------------------------------------------------------- */

TEST(a_lent_array_holds_the_reports_of_both_sides) {
    if (!place_table->lend)
        skip();
    trial *test = trial_open(TWO_LEVELS, 12);
    trial_report(test, .count = 900);
    for (int64_t i = 0; i < 900; i++) {
        const int64_t id = trial_planned_id(test);
        rig_observe(test->run, id, 1);
        test->expected[0][id] = fmaxf(test->expected[0][id], 1);
    }
    float *lent = NULL;
    bh_error error;
    assert_int_equal(place_table->lend(&test->device, &lent, &error), BH_OK);
    float found[TRIAL_SAMPLES];
    place_read(found, lent, sizeof found);
    assert_memory_equal(found, test->expected[0], sizeof found);
    trial_close(test);
}

TEST(a_new_epoch_starts_without_reports) {
    trial *test = trial_open(EACH_ITS_OWN, 13);
    trial_report(test, .count = 5000, .with_signals = true);
    bh_error error;
    bh_reports_reset(test->device.reports);
    assert_int_equal(place_table->begin_epoch(&test->device, &error), BH_OK);
    for (size_t channel = 0; channel < LENGTH(test->expected); channel++)
        for (size_t id = 0; id < TRIAL_SAMPLES; id++)
            test->expected[channel][id] = -INFINITY;
    trial_close(test);
}

int main(void) {
    place_announce();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(batches_of_any_size_type_and_weight_form),
        cmocka_unit_test(results_are_optional),
        cmocka_unit_test(a_score_only_report_takes_any_sample),
        cmocka_unit_test(any_two_losses_merge_to_the_larger),
        cmocka_unit_test(one_sample_reported_many_times_keeps_its_largest_loss),
        cmocka_unit_test(losses_at_the_edges_of_float32),
        cmocka_unit_test(signals_of_every_type),
        cmocka_unit_test(padded_rows_of_any_shape),
        cmocka_unit_test(batches_at_the_limits_of_a_grid),
        cmocka_unit_test(packed_rows_of_mixed_lengths),
        cmocka_unit_test(a_mask_hides_even_what_is_not_finite),
        cmocka_unit_test(tokens_at_any_address),
        cmocka_unit_test(a_sum_is_the_same_every_time_and_at_any_address),
        cmocka_unit_test(a_bad_id_is_named_and_stores_nothing),
        cmocka_unit_test(bad_offsets_are_named_and_read_nothing),
        cmocka_unit_test(a_lent_array_holds_the_reports_of_both_sides),
        cmocka_unit_test(a_new_epoch_starts_without_reports),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

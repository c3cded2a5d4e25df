/* From reported losses, signals and attached columns to what a policy sees. */
#include <float.h>
#include <stdlib.h>

#include "support/saved.h"

#define WEIGHT_IS_ID_PLUS_ONE PLAN("return ctx:all():weigh(ctx.id + 1)")
#define BATCH(...) (&(bh_batch){.size = sizeof(bh_batch), __VA_ARGS__})
#define IDS(...) .ids = ((const int64_t[]){__VA_ARGS__})
#define LOSSES(...) .losses = ((const float[]){__VA_ARGS__})

static rig *planned(rig *run) {
    rig_plan(run);
    return run;
}

static void next_epoch(rig *run) {
    rig_train(run, NULL);
    rig_plan(run);
}

/* ---- Scores ---------------------------------------------------------------------------------- */

TEST(losses_become_scores_at_the_end_of_the_epoch) {
    rig *run = planned(rig_open(.epochs = 2));
    rig_observe(run, 3, 1.5F);
    rig_observe(run, 4, -2);
    assert_same(rig_score_of(run, 3), NAN);
    next_epoch(run);
    assert_same(rig_score_of(run, 3), 1.5);
    assert_same(rig_score_of(run, 5), NAN);

    rig_observe(run, 3, 0.5F);
    next_epoch(run); /* done, and the last epoch counts too */
    assert_same(rig_score_of(run, 3), 0.5);
    assert_same(rig_score_of(run, 4), -2);
    rig_close(run);
}

TEST(a_sample_reported_twice_keeps_the_larger_loss) {
    rig *run = planned(rig_open(.samples = 4));
    const bh_batch *batch = BATCH(.count = 5, IDS(0, 0, 1, 1, 2), LOSSES(1, 2, 2, 1, -0.0F));
    assert_ok(run, bh_pruner_observe(run->pruner, batch, NULL));
    rig_observe(run, 3, -3);
    rig_observe(run, 3, -5);
    next_epoch(run);
    float scores[4];
    assert_ok(run, bh_pruner_scores(run->pruner, 0, 4, scores));
    assert_memory_equal(scores, ((const float[]){2, 2, +0.0F, -3}), sizeof scores);
    rig_close(run);
}

TEST(a_loss_that_is_not_finite_is_counted_and_makes_the_score_missing) {
    rig *run = rig_open(.samples = 6, .policy_source = PLAN("return ctx:keep(ctx.seen)"));
    rig_score_all(run, loss_is_id);
    rig_plan(run);
    const double losses[] = {NAN, INFINITY, -INFINITY, 1e39, -1e39, FLT_MAX, 1, NAN};
    const bh_batch *batch =
        BATCH(.count = 8, IDS(0, 1, 2, 3, 4, 5, 0, 0), .losses = losses, .dtype = BH_FLOAT64);
    assert_ok(run, bh_pruner_observe(run->pruner, batch, NULL));
    next_epoch(run);
    for (int id = 0; id < 5; id++)
        assert_same(rig_score_of(run, id), NAN);
    assert_same(rig_score_of(run, 5), FLT_MAX);
    assert_int_equal(rig_stats(run).non_finite, 5);
    assert_int_equal(run->plan.kept, 6);

    rig_observe(run, 0, 7);
    rig_observe(run, 5, NAN);
    next_epoch(run);
    assert_same(rig_score_of(run, 0), 7);
    assert_int_equal(rig_stats(run).non_finite, 6);
    rig_close(run);
}

TEST(losses_come_in_four_types) {
    const struct {
        bh_dtype dtype;
        const void *losses;
    } cases[] = {
        {BH_FLOAT32, (const float[]){1.5F, -0.25F, INFINITY}},
        {BH_FLOAT64, (const double[]){1.5, -0.25, INFINITY}},
        {BH_FLOAT16, (const uint16_t[]){0x3e00, 0xb400, 0x7c00}},
        {BH_BFLOAT16, (const uint16_t[]){0x3fc0, 0xbe80, 0x7f80}},
    };
    for (size_t i = 0; i < LENGTH(cases); i++) {
        rig *run = planned(rig_open(.samples = 3));
        const bh_batch *batch =
            BATCH(.count = 3, IDS(2, 0, 1), .losses = cases[i].losses, .dtype = cases[i].dtype);
        assert_ok(run, bh_pruner_observe(run->pruner, batch, NULL));
        next_epoch(run);
        assert_same(rig_score_of(run, 2), 1.5);
        assert_same(rig_score_of(run, 0), -0.25);
        assert_same(rig_score_of(run, 1), NAN);
        rig_close(run);
    }
}

/* One sample's losses, epoch by epoch, and the score after each. A loss of 0 is not reported. */
static void check_decay(bool from_zero, const float losses[5], const float scores[5]) {
    rig *run = planned(rig_open(.samples = 2, .score_decay = 0.75, .decay_from_zero = from_zero));
    for (int i = 0; i < 5; i++) {
        if (losses[i] != 0)
            rig_observe(run, 0, losses[i]);
        next_epoch(run);
        assert_same(rig_score_of(run, 0), scores[i]);
        assert_same(rig_score_of(run, 1), NAN);
    }
    rig_close(run);
}

TEST(score_decay_keeps_a_running_mean) {
    const float losses[] = {8, 4, 0, NAN, 2};
    check_decay(false, losses, (const float[]){8, 7, 7, NAN, 2});
    check_decay(true, losses, (const float[]){2, 2.5F, 2.5F, NAN, 0.5F});
}

TEST(a_score_only_report_takes_any_id_at_any_time) {
    rig *run = rig_open(.samples = 3, .policy_source = PLAN("return ctx:keep(ctx.score:top(1))"));
    rig_score_all(run, loss_is_id);
    rig_plan(run);
    assert_int_equal(run->ids[0], 2);
    assert_ok(run, bh_pruner_score(run->pruner, BATCH(.count = 1, IDS(0), LOSSES(9))));
    assert_int_equal(rig_stats(run).spent, 0);
    next_epoch(run);
    assert_int_equal(run->ids[0], 0);
    rig_close(run);
}

/* ---- Weights --------------------------------------------------------------------------------- */

TEST(observing_gives_the_weights_and_the_weighted_mean) {
    rig *run = planned(rig_open(.policy_source = WEIGHT_IS_ID_PLUS_ONE));
    float weights[2];
    double mean = -1;
    const bh_batch *batch =
        BATCH(.count = 2, IDS(4, 1), LOSSES(0.5F, 3), .weights = weights, .epoch = 1);
    assert_ok(run, bh_pruner_observe(run->pruner, batch, &mean));
    assert_same(weights[0], 5);
    assert_same(weights[1], 2);
    assert_same(mean, (5 * 0.5 + 2 * 3) / 2);
    assert_ok(run, bh_pruner_observe(run->pruner, BATCH(.count = 0), &mean));
    assert_same(mean, 0);
    next_epoch(run);
    assert_same(rig_score_of(run, 4), 0.5); /* before weighting */
    rig_close(run);
}

TEST(a_long_batch_is_taken_whole) {
    enum {
        COUNT = 777
    };
    rig *run = planned(rig_open(.samples = COUNT, .policy_source = WEIGHT_IS_ID_PLUS_ONE));
    float losses[COUNT];
    float weights[COUNT];
    for (int i = 0; i < COUNT; i++)
        losses[i] = (float)run->ids[i];
    double mean = 0;
    const bh_batch *batch =
        BATCH(.count = COUNT, .ids = run->ids, .losses = losses, .weights = weights);
    assert_ok(run, bh_pruner_observe(run->pruner, batch, &mean));
    assert_memory_equal(weights, run->weights, sizeof weights);
    assert_same(mean, (COUNT - 1) * (COUNT + 1) / 3.0);
    next_epoch(run);
    for (int id = 0; id < COUNT; id++)
        assert_same(rig_score_of(run, id), id);
    rig_close(run);
}

TEST(normalised_weights_have_mean_one_and_keep_their_ratios) {
    const char *sources[] = {
        PLAN("return ctx:all():thin(ctx.id:ge(4), 0.25)"),
        PLAN("return ctx:keep(ctx.id:lt(6)):weigh(ctx.id:ge(4):where(40, 10))"),
    };
    for (size_t i = 0; i < LENGTH(sources); i++) {
        rig *run = planned(
            rig_open(.samples = 12, .normalize_weights = true, .policy_source = sources[i]));
        assert_int_equal(run->plan.kept, 6);
        assert_same(run->plan.weight_sum, 6);
        for (int position = 0; position < 6; position++)
            assert_same(run->weights[position], run->ids[position] < 4 ? 0.5 : 2);
        rig_close(run);
    }
}

TEST(weights_are_normalised_after_the_cut) {
    rig *run = planned(rig_open(.step_size = 64, .normalize_weights = true,
                                .policy_source = WEIGHT_IS_ID_PLUS_ONE));
    assert_near(run->plan.weight_sum, 64, 1e-5);
    rig_close(run);
}

/* ---- Signals and attached columns ------------------------------------------------------------ */

/* A policy that prints a column, so that the warnings show what it saw. */
#define SHOW(column)                                                                         \
    PLAN("local texts = {} "                                                                 \
         "for id = 0, ctx.samples - 1 do "                                                   \
         "  texts[id + 1] = " column "[id] and ('%.17g'):format(" column "[id]) or '-' end " \
         "print('[' .. table.concat(texts, ' ') .. ']') return ctx:all()")

TEST(the_latest_loss_is_kept_beside_a_decayed_score_and_survives_a_resume) {
    rig *run = planned(rig_open(.samples = 3, .epochs = 5, .score_decay = 0.75,
                                .policy_source = SHOW("ctx.loss")));
    rig_observe(run, 0, 8);
    rig_observe(run, 1, 8);
    next_epoch(run);
    rig_observe(run, 0, 4);
    next_epoch(run);
    assert_contains(run->warnings, "[4 8 -]");

    const blob saved = rig_save(run);
    rig *resumed = rig_open_config(run->config);
    rig_load(resumed, saved, 0);
    rig_plan(resumed);
    rig_observe(resumed, 1, 2);
    next_epoch(resumed);
    assert_contains(resumed->warnings, "[4 2 -]");
    assert_same(rig_score_of(resumed, 0), 7);
    assert_same(rig_score_of(resumed, 1), 6.5);
    free(saved.bytes);
    rig_close(resumed);
    rig_close(run);
}

TEST(a_script_sees_the_share_to_save) {
    rig *run =
        planned(rig_open(.save = 0.25,
                         .policy_source = PLAN("print('save = ' .. ctx.save) return ctx:all()")));
    assert_contains(run->warnings, "save = 0.25");
    rig_close(run);
}

static const char *const SIGNALS[] = {"correct", "margin"};

TEST(signals_merge_like_losses_but_never_decay) {
    rig *run = planned(rig_open(.samples = 4, .signals = SIGNALS, .signal_count = 2,
                                .score_decay = 0.5, .policy_source = SHOW("ctx.signals.margin")));
    assert_contains(run->warnings, "[- - - -]");
    const void *margins[] = {NULL, (const float[]){-1, -2, 4, 8}};
    const bh_batch *batch =
        BATCH(.count = 4, IDS(0, 0, 1, 2), LOSSES(1, 1, 1, 1), .signals = margins);
    assert_ok(run, bh_pruner_observe(run->pruner, batch, NULL));
    next_epoch(run);
    assert_contains(run->warnings, "[-1 4 8 -]");

    margins[1] = (const float[]){2, NAN};
    batch = BATCH(.count = 2, IDS(1, 2), LOSSES(1, 1), .signals = margins);
    assert_ok(run, bh_pruner_score(run->pruner, batch));
    next_epoch(run);
    assert_contains(run->warnings, "[-1 2 - -]");
    assert_int_equal(rig_stats(run).non_finite, 0);
    rig_close(run);
}

TEST(signals_may_be_integers) {
    rig *run = planned(rig_open(.samples = 3, .signals = SIGNALS, .signal_count = 2,
                                .policy_source = SHOW("ctx.signals.correct")));
    const void *signals[] = {(const uint8_t[]){1, 0}, (const uint8_t[]){7, 7}};
    const bh_batch *batch =
        BATCH(.count = 2, IDS(2, 0), LOSSES(1, 1), .signals = signals, .signal_dtype = BH_UINT8);
    assert_ok(run, bh_pruner_observe(run->pruner, batch, NULL));
    next_epoch(run);
    assert_contains(run->warnings, "[0 - 1]");
    rig_close(run);
}

TEST(attached_columns_keep_every_type_exactly) {
    const struct {
        bh_dtype dtype;
        const void *values;
        const char *shown;
    } cases[] = {
        {BH_UINT8, (const uint8_t[]){0, 254, 255}, "[0 254 255]"},
        {BH_INT32, (const int32_t[]){-1, 16777217, INT32_MAX}, "[-1 16777217 2147483647]"},
        {BH_INT64, (const int64_t[]){0, 1, UINT32_MAX}, "[0 1 4294967295]"},
        {BH_INT64, (const int64_t[]){INT64_C(1) << 53, -(INT64_C(1) << 53), 1},
         "[9007199254740992 -9007199254740992 1]"},
        {BH_FLOAT16, (const uint16_t[]){0x3e00, 0x7e01, 0xfc00}, "[1.5 - -inf]"},
        {BH_BFLOAT16, (const uint16_t[]){0x3fc0, 0xffff, 0x7f80}, "[1.5 - inf]"},
        {BH_FLOAT32, (const float[]){0.1F, NAN, 2}, "[0.10000000149011612 - 2]"},
        {BH_FLOAT64, (const double[]){0.1, NAN, 2}, "[0.10000000000000001 - 2]"},
        /* LuaJIT would take the middle NaN for a pointer. */
        {BH_FLOAT64, (const uint64_t[]){0x3fb999999999999a, 0xfffa000000001234, 0},
         "[0.10000000000000001 - 0]"},
    };
    for (size_t i = 0; i < LENGTH(cases); i++) {
        rig *run = rig_open(.samples = 3, .policy_source = SHOW("ctx.columns.x"));
        assert_ok(run, bh_pruner_attach(run->pruner, "x", cases[i].values, cases[i].dtype, 3));
        rig_plan(run);
        assert_contains(run->warnings, cases[i].shown);
        rig_close(run);
    }
}

TEST(attaching_copies_and_replaces) {
    rig *run = rig_open(.samples = 2, .policy_source = SHOW("ctx.columns.label"));
    int32_t labels[] = {1, 2};
    assert_ok(run, bh_pruner_attach(run->pruner, "label", labels, BH_INT32, 2));
    labels[0] = 3;
    rig_plan(run);
    assert_contains(run->warnings, "[1 2]");
    assert_ok(run, bh_pruner_attach(run->pruner, "label", labels, BH_INT32, 2));
    next_epoch(run);
    assert_contains(run->warnings, "[3 2]");
    rig_close(run);
}

/* ---- Losses per token ------------------------------------------------------------------------ */

/* Reports six tokens for ids 0, 1 and 2, which weigh 1, 2 and 3 and have scores of 0, 1 and 2. */
static void check_tokens(bh_tokens tokens, const float losses[6], double weighted_sum,
                         int64_t unmasked, const float scores[3]) {
    rig *run = rig_open(.samples = 3, .policy_source = WEIGHT_IS_ID_PLUS_ONE);
    rig_score_all(run, loss_is_id);
    rig_plan(run);
    float weights[3];
    tokens.size = sizeof tokens;
    const bh_batch *batch = BATCH(.count = 3, IDS(0, 1, 2), .losses = losses, .weights = weights);
    assert_ok(run, bh_pruner_observe_tokens(run->pruner, batch, &tokens));
    assert_same(tokens.weighted_sum, weighted_sum);
    assert_int_equal(tokens.unmasked, unmasked);
    next_epoch(run);
    for (int id = 0; id < 3; id++) {
        assert_same(weights[id], tokens.score_only ? 1 : id + 1);
        assert_same(rig_score_of(run, id), scores[id]);
    }
    rig_close(run);
}

static const float TOKENS[] = {1, 3, 5, 7, 9, 11};

TEST(padded_tokens_score_their_mean) {
    check_tokens((bh_tokens){.length = 2}, TOKENS, 4 + 2 * 12 + 3 * 20, 6, (float[]){2, 6, 10});
    check_tokens((bh_tokens){.length = 2, .score_only = true}, TOKENS, 36, 6, (float[]){2, 6, 10});
}

TEST(masked_tokens_count_for_nothing_even_if_not_finite) {
    const bh_tokens tokens = {.length = 2, .mask = (const uint8_t[]){255, 0, 0, 0, 1, 1}};
    check_tokens(tokens, (float[]){5, NAN, 8, INFINITY, 9, 11}, 5 + 3 * 20, 3, (float[]){5, 1, 10});
}

TEST(packed_tokens_follow_their_offsets) {
    bh_tokens tokens = {.length = 6, .offsets = (const int64_t[]){1, 4, 4, 5}};
    check_tokens(tokens, TOKENS, 15 + 3 * 9, 4, (float[]){5, 1, 9});
    tokens.mask = (const uint8_t[]){1, 0, 1, 1, 1, 1};
    check_tokens(tokens, TOKENS, 12 + 3 * 9, 3, (float[]){6, 1, 9});
}

TEST(a_long_row_of_tokens_is_averaged_whole) {
    enum {
        ROW = 601
    };
    double losses[2 * ROW];
    for (int i = 0; i < 2 * ROW; i++)
        losses[i] = i;
    rig *run = rig_open(.samples = 2);
    bh_tokens tokens = {.size = sizeof tokens, .length = ROW, .score_only = true};
    const bh_batch *batch = BATCH(.count = 2, IDS(1, 0), .losses = losses, .dtype = BH_FLOAT64);
    assert_ok(run, bh_pruner_observe_tokens(run->pruner, batch, &tokens));
    rig_plan(run);
    assert_same(rig_score_of(run, 1), 300);
    assert_same(rig_score_of(run, 0), 901);
    rig_close(run);
}

/* ---- Memory ---------------------------------------------------------------------------------- */

TEST(the_step_path_allocates_nothing) {
    rig *run = rig_open(.samples = 10000, .policy = "repb", .signals = SIGNALS, .signal_count = 2);
    rig_epoch(run, loss_is_noisy);
    const int64_t before_planning = rig_stats(run).allocations;
    rig_plan(run);
    const bh_stats before = rig_stats(run);
    assert_true(before.allocations > before_planning);

    int64_t ids[128];
    float values[128];
    const bh_batch *batch = BATCH(.count = 128, .ids = ids, .losses = values,
                                  .signals = (const void *[]){values, values});
    bh_tokens tokens = {.size = sizeof tokens, .length = 1};
    assert_ok(run, bh_pruner_read(run->pruner, 0, 128, ids, values));
    assert_ok(run, bh_pruner_observe(run->pruner, batch, NULL));
    assert_ok(run, bh_pruner_observe_tokens(run->pruner, batch, &tokens));
    assert_ok(run, bh_pruner_score(run->pruner, batch));
    rig_advance(run, 128);
    assert_int_equal(rig_stats(run).allocations, before.allocations);
    assert_true(before.peak_memory_bytes > before.memory_bytes);
    rig_close(run);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(losses_become_scores_at_the_end_of_the_epoch),
        cmocka_unit_test(a_sample_reported_twice_keeps_the_larger_loss),
        cmocka_unit_test(a_loss_that_is_not_finite_is_counted_and_makes_the_score_missing),
        cmocka_unit_test(losses_come_in_four_types),
        cmocka_unit_test(score_decay_keeps_a_running_mean),
        cmocka_unit_test(the_latest_loss_is_kept_beside_a_decayed_score_and_survives_a_resume),
        cmocka_unit_test(a_script_sees_the_share_to_save),
        cmocka_unit_test(a_score_only_report_takes_any_id_at_any_time),
        cmocka_unit_test(observing_gives_the_weights_and_the_weighted_mean),
        cmocka_unit_test(a_long_batch_is_taken_whole),
        cmocka_unit_test(normalised_weights_have_mean_one_and_keep_their_ratios),
        cmocka_unit_test(weights_are_normalised_after_the_cut),
        cmocka_unit_test(signals_merge_like_losses_but_never_decay),
        cmocka_unit_test(signals_may_be_integers),
        cmocka_unit_test(attached_columns_keep_every_type_exactly),
        cmocka_unit_test(attaching_copies_and_replaces),
        cmocka_unit_test(padded_tokens_score_their_mean),
        cmocka_unit_test(masked_tokens_count_for_nothing_even_if_not_finite),
        cmocka_unit_test(packed_tokens_follow_their_offsets),
        cmocka_unit_test(a_long_row_of_tokens_is_averaged_whole),
        cmocka_unit_test(the_step_path_allocates_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

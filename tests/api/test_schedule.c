/* The cursor, progress, the budget, whole steps, early ends and savings. */
#include "support/rig.h"

#define KEEP(count) PLAN("return ctx:all():limit(" #count ")")
#define TEN_SEVEN_TEN_STEPS PLAN("return ctx:all():limit(ctx.epoch == 2 and 70 or 100)")

static double progress(const rig *run) {
    return bh_pruner_progress(run->pruner);
}

/* ---- The cursor ------------------------------------------------------------------------------ */

TEST(a_run_has_its_epochs_and_then_stays_done) {
    rig *run = rig_open(.epochs = 3);
    assert_int_equal(rig_stats(run).epoch, 0);
    for (int epoch = 1; epoch <= 3; epoch++) {
        assert_true(rig_epoch(run, loss_is_id));
        assert_int_equal(run->plan.epoch, epoch);
    }
    assert_false(rig_plan(run));
    assert_false(rig_plan(run));
    const bh_stats stats = rig_stats(run);
    assert_int_equal(stats.epoch, 3);
    assert_int_equal(stats.spent, 300);
    assert_int_equal(stats.budget, 0);
    rig_close(run);
}

TEST(only_advancing_moves_the_cursor) {
    rig *run = rig_open(.epochs = 4, .policy_source = KEEP(40));
    rig_plan(run);
    rig_observe(run, run->ids[0], 1);
    rig_advance(run, 0);
    assert_int_equal(rig_stats(run).cursor, 0);
    assert_same(progress(run), 0);
    rig_advance(run, 10);
    assert_int_equal(rig_stats(run).cursor, 10);
    assert_int_equal(rig_stats(run).spent, 10);
    assert_same(progress(run), 0.25 / 4);
    rig_close(run);
}

/* A one-cycle schedule that is sized for 21 steps would be stepped past its end here. */
TEST(progress_never_falls_and_ends_at_one_when_epochs_differ_in_length) {
    rig *run = rig_open(.epochs = 3, .policy_source = TEN_SEVEN_TEN_STEPS);
    double before = progress(run);
    assert_same(before, 0);
    int steps = 0;
    while (rig_plan(run)) {
        assert_same(progress(run), before);
        for (int64_t done = 10; done <= run->plan.kept; done += 10, steps++) {
            rig_advance(run, 10);
            const double within = (double)done / (double)run->plan.kept;
            assert_same(progress(run), ((double)run->plan.epoch - 1 + within) / 3);
            assert_true(progress(run) > before && progress(run) <= 1);
            before = progress(run);
        }
    }
    assert_int_equal(steps, 27);
    assert_same(before, 1);
    assert_same(progress(run), 1);
    rig_close(run);
}

/* ---- The budget ------------------------------------------------------------------------------ */

TEST(a_budget_takes_as_many_epochs_as_it_needs_and_cuts_the_last) {
    rig *run = rig_open(.epochs = 2, .save = 0.3, .policy_source = KEEP(40));
    assert_int_equal(rig_stats(run).budget, 140);
    const int64_t lengths[] = {40, 40, 40, 20};
    for (size_t i = 0; i < LENGTH(lengths); i++) {
        assert_true(rig_epoch(run, NULL));
        assert_int_equal(run->plan.kept, lengths[i]);
        assert_same(progress(run), (double)rig_stats(run).spent / 140);
    }
    assert_false(rig_plan(run));
    rig_close(run);
}

TEST(every_policy_spends_its_budget_exactly) {
    const struct {
        double save;
        int64_t step_size, budget;
    } cases[] = {{0, 0, 2331}, {0.4, 0, 1399}, {0.4, 32, 1376}, {0.99, 0, 23}, {0.99, 16, 16}};
    for (int64_t policy = 0; bh_policy_builtin(policy); policy++)
        for (size_t i = 0; i < LENGTH(cases); i++) {
            const int64_t step = cases[i].step_size;
            bh_config config = CONFIG(.samples = 333, .epochs = 7, .step_size = step,
                                      .policy = bh_policy_builtin(policy));
            config.save = cases[i].save;
            rig *run = rig_open_for_builtin(config);
            assert_int_equal(rig_stats(run).budget, cases[i].budget);
            assert_int_equal(rig_stats(run).total_steps, step ? cases[i].budget / step : 0);
            int64_t trained = 0;
            while (rig_epoch(run, loss_is_noisy)) {
                assert_true(!step || run->plan.kept % step == 0);
                trained += run->plan.count;
            }
            assert_int_equal(trained, cases[i].budget);
            assert_int_equal(rig_stats(run).spent, trained);
            rig_close(run);
        }
}

static int64_t first_epoch_past(const char *source, int64_t epochs, double save) {
    rig *run = rig_open(.epochs = epochs, .save = save, .policy_source = source);
    while (rig_epoch(run, NULL) && run->plan.kept != 1)
        continue;
    const int64_t epoch = run->plan.kept == 1 ? run->plan.epoch : 0;
    rig_close(run);
    return epoch;
}

#define PAST(delta) PLAN("return ctx:all():limit(ctx:past(" #delta ") and 1 or 20)")

TEST(past_counts_epochs_or_the_budget) {
    assert_int_equal(first_epoch_past(PAST(0), 8, 0), 1);
    assert_int_equal(first_epoch_past(PAST(0.875), 8, 0), 8);
    assert_int_equal(first_epoch_past(PAST(0.875), 10, 0), 9);
    assert_int_equal(first_epoch_past(PAST(0.58), 50, 0), 30); /* 0.58 x 50 is just under 29 */
    assert_int_equal(first_epoch_past(PAST(1), 8, 0), 0);
    assert_int_equal(first_epoch_past(PAST(0.5), 4, 0.5), 6); /* after 100 of 200 */
}

/* ---- Whole steps ----------------------------------------------------------------------------- */

TEST(a_plan_is_cut_to_whole_steps_without_a_warning) {
    rig *run = rig_open(.step_size = 16, .policy_source = KEEP(47));
    rig_plan(run);
    assert_int_equal(run->plan.kept, 32);
    assert_same(run->plan.weight_sum, 32);
    assert_int_equal(run->warning_count, 0);
    assert_int_equal(rig_stats(run).total_steps, 0);
    rig_close(run);
}

TEST(a_cut_drops_random_members_of_an_ordered_plan) {
    rig *run = rig_open(.samples = 10, .epochs = 300, .step_size = 9,
                        .policy_source = PLAN("return ctx:all():order(ctx.id)"));
    size_t dropped[10] = {0};
    while (rig_epoch(run, NULL)) {
        for (int i = 1; i < 9; i++)
            assert_true(run->ids[i - 1] < run->ids[i]);
        for (int id = 0; id < 10; id++)
            dropped[id] += rig_weight_of(run, id) == 0;
    }
    assert_true(unevenness(dropped, 10) < 4);
    rig_close(run);
}

TEST(a_short_plan_is_filled_at_weight_one_with_a_warning) {
    const char *sources[] = {
        PLAN("return ctx:keep(ctx.id:lt(3)):weigh(4)"),
        PLAN("return ctx:keep(ctx.id:lt(12)):thin(ctx.seen:invert(), 0.25)"),
    };
    for (size_t i = 0; i < LENGTH(sources); i++) {
        rig *run = rig_open(.samples = 20, .step_size = 16, .policy_source = sources[i]);
        rig_plan(run);
        assert_int_equal(run->plan.kept, 16);
        assert_distinct_ids(run);
        int heavy = 0;
        for (int position = 0; position < 16; position++) {
            assert_true(run->weights[position] == 1 || run->weights[position] == 4);
            heavy += run->weights[position] == 4;
        }
        assert_int_equal(heavy, 3);
        assert_same(run->plan.weight_sum, 3 * 4 + 13);
        assert_int_equal(run->warning_count, 1);
        assert_contains(run->warnings, "epoch 1: test.lua selected 3 samples, less than one step");
        rig_close(run);
    }
}

/* ---- Planning early -------------------------------------------------------------------------- */

TEST(planning_early_uses_up_an_epoch) {
    rig *run = rig_open(.epochs = 2);
    rig_plan(run);
    rig_advance(run, 30);
    rig_plan(run);
    assert_int_equal(rig_stats(run).spent, 30);
    assert_same(progress(run), 0.5);
    rig_advance(run, 1);
    assert_false(rig_plan(run));
    assert_int_equal(rig_stats(run).spent, 31);
    assert_same(progress(run), 1);
    rig_close(run);
}

TEST(planning_early_returns_the_rest_to_the_budget) {
    rig *run = rig_open(.epochs = 2, .save = 0.25);
    rig_plan(run);
    rig_advance(run, 30);
    rig_plan(run);
    assert_same(progress(run), 0.2);
    rig_train(run, NULL);
    rig_epoch(run, NULL);
    assert_int_equal(run->plan.kept, 20);
    assert_false(rig_plan(run));
    rig_close(run);
}

TEST(after_an_early_end_the_last_plan_is_the_part_that_was_trained) {
    rig *run = rig_open(.policy_source = PLAN("if ctx.epoch == 1 then return ctx:all() end "
                                              "assert(ctx.position:count() == 30) "
                                              "assert(ctx.visits:sum() == 30) "
                                              "return ctx:keep(ctx.trained):order(ctx.position)"));
    rig_plan(run);
    int64_t head[30];
    assert_ok(run, bh_pruner_read(run->pruner, 0, 30, head, NULL));
    rig_advance(run, 30);
    rig_plan(run);
    assert_int_equal(run->plan.kept, 30);
    assert_memory_equal(run->ids, head, sizeof head);
    rig_close(run);
}

TEST(a_policy_oversamples_through_several_short_plans) {
    rig *run = rig_open(.epochs = 1, .save = 0.9,
                        .policy_source = PLAN("return ctx:keep(ctx:mask({ 7, 7, 8 }))"));
    int visits = 0;
    while (rig_epoch(run, NULL)) {
        assert_distinct_ids(run);
        visits += rig_weight_of(run, 7) == 1;
    }
    assert_int_equal(visits, 5);
    rig_close(run);
}

/* ---- Savings --------------------------------------------------------------------------------- */

#define assert_saved(run, by_selection, by_stopping)                              \
    do {                                                                          \
        assert_near(rig_stats(run).saved_by_selection, by_selection, 1e-15);      \
        assert_near(rig_stats(run).saved_by_stopping, by_stopping, 1e-15);        \
        assert_near(rig_stats(run).saved, (by_selection) + (by_stopping), 1e-15); \
    } while (0)

static rig *finished(rig *run) {
    while (rig_epoch(run, loss_is_id))
        continue;
    return run;
}

static float sixty_are_easy(int64_t id, int64_t epoch) {
    (void)epoch;
    return id < 60 ? 1 : 2;
}

TEST(the_ratio_applies_below_the_mean_and_the_real_saving_is_reported) {
    rig *run = rig_open(.policy = "infobatch", .params = "{\"ratio\": 0.5}");
    rig_score_all(run, sixty_are_easy);
    assert_saved(run, 0, 0);
    rig_plan(run);
    assert_int_equal(run->plan.kept, 70);
    assert_same(run->plan.weight_sum, 100);
    assert_saved(run, 0.3, 0);
    rig_close(run);
}

TEST(cuts_and_early_ends_are_not_credited_to_the_policy) {
    rig *run = rig_open(.epochs = 2, .step_size = 20, .policy_source = KEEP(70));
    rig_plan(run);
    assert_saved(run, 0.3, 0.1);
    rig_advance(run, 20);
    assert_saved(finished(run), 0.3, 0.3);
    rig_close(run);
}

TEST(extra_epochs_spend_what_the_policy_saved) {
    rig *run = finished(rig_open(.save = 0.2, .policy_source = KEEP(50)));
    assert_int_equal(run->plan.epoch, 16);
    assert_saved(run, 0.2, 0);
    assert_int_equal(run->warning_count, 0);
    rig_close(run);
}

TEST(a_run_that_only_stopped_early_is_warned_of_once) {
    rig *run = finished(rig_open(.save = 0.4, .policy_source = KEEP(100)));
    assert_saved(run, 0, 0.4);
    assert_false(rig_plan(run));
    assert_int_equal(run->warning_count, 1);
    assert_contains(run->warnings, "the run ended without having pruned: test.lua selected");
    rig_close(run);
}

TEST(the_baseline_is_not_warned_that_it_prunes_nothing) {
    for (int epochs = 1; epochs <= 2; epochs++) {
        rig *run = finished(rig_open(.epochs = epochs, .policy = "full"));
        assert_int_equal(run->warning_count, 0);
        rig_close(run);
    }
}

TEST(a_budget_that_the_first_full_plan_uses_up_is_warned_of_before_training) {
    rig *run = rig_open(.epochs = 2, .save = 0.5, .policy = "infobatch");
    rig_plan(run);
    assert_contains(run->warnings, "the run will end without having pruned: infobatch selected");
    rig_close(run);

    run = rig_open(.epochs = 2, .save = 0.49, .policy = "auto");
    rig_plan(run);
    assert_int_equal(run->warning_count, 0);
    rig_close(run);
}

TEST(a_run_that_anneals_from_its_second_epoch_is_warned_of_before_training) {
    const struct {
        bh_config config;
        int warnings;
    } cases[] = {
        {CONFIG(.epochs = 2, .policy = "infobatch"), 1},
        {CONFIG(.epochs = 2, .policy = "seta"), 1},
        {CONFIG(.epochs = 2, .policy = "band"), 1},
        {CONFIG(.epochs = 2, .policy = "balanced"), 1},
        {CONFIG(.epochs = 2, .save = 0.45, .policy = "infobatch"), 1},
        {CONFIG(.epochs = 2, .save = 0.3, .policy = "infobatch"), 0},
        {CONFIG(.epochs = 3, .policy = "infobatch"), 0},
        {CONFIG(.epochs = 2, .policy = "infobatch", .params = "{\"delta\": 1}"), 0},
        {CONFIG(.epochs = 2, .policy = "seta", .params = "{\"ratio\": 0.5}"), 0},
        {CONFIG(.policy_source = PLAN("return ctx:all():limit(ctx:past(0.1) and 50 or 100)")), 0},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        rig *run = rig_labelled(rig_open_config(cases[i].config));
        rig_plan(run);
        assert_int_equal(run->warning_count, cases[i].warnings);
        if (cases[i].warnings)
            assert_contains(run->warnings, "for its first epoch, and the rest is past its delta");
        rig_train(run, sixty_are_easy);
        assert_int_equal(finished(run)->warning_count, 2 * cases[i].warnings); /* it came true */
        rig_close(run);
    }
}

TEST(a_one_pass_run_prunes_only_with_scores_up_front) {
    const bh_config config = CONFIG(.epochs = 1, .policy = "infobatch", .params = "{\"delta\": 1}");
    rig *blind = rig_open_config(config);
    rig_plan(blind);
    assert_contains(blind->warnings, "a one-pass run needs scores up front");
    rig_train(blind, sixty_are_easy);
    assert_int_equal(finished(blind)->warning_count, 1);
    rig_close(blind);

    rig *informed = rig_open_config(config);
    rig_score_all(informed, sixty_are_easy);
    assert_saved(finished(informed), 0.3, 0);
    assert_int_equal(informed->warning_count, 0);
    rig_close(informed);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_run_has_its_epochs_and_then_stays_done),
        cmocka_unit_test(only_advancing_moves_the_cursor),
        cmocka_unit_test(progress_never_falls_and_ends_at_one_when_epochs_differ_in_length),
        cmocka_unit_test(a_budget_takes_as_many_epochs_as_it_needs_and_cuts_the_last),
        cmocka_unit_test(every_policy_spends_its_budget_exactly),
        cmocka_unit_test(past_counts_epochs_or_the_budget),
        cmocka_unit_test(a_plan_is_cut_to_whole_steps_without_a_warning),
        cmocka_unit_test(a_cut_drops_random_members_of_an_ordered_plan),
        cmocka_unit_test(a_short_plan_is_filled_at_weight_one_with_a_warning),
        cmocka_unit_test(planning_early_uses_up_an_epoch),
        cmocka_unit_test(planning_early_returns_the_rest_to_the_budget),
        cmocka_unit_test(after_an_early_end_the_last_plan_is_the_part_that_was_trained),
        cmocka_unit_test(a_policy_oversamples_through_several_short_plans),
        cmocka_unit_test(the_ratio_applies_below_the_mean_and_the_real_saving_is_reported),
        cmocka_unit_test(cuts_and_early_ends_are_not_credited_to_the_policy),
        cmocka_unit_test(extra_epochs_spend_what_the_policy_saved),
        cmocka_unit_test(a_run_that_only_stopped_early_is_warned_of_once),
        cmocka_unit_test(the_baseline_is_not_warned_that_it_prunes_nothing),
        cmocka_unit_test(a_budget_that_the_first_full_plan_uses_up_is_warned_of_before_training),
        cmocka_unit_test(a_run_that_anneals_from_its_second_epoch_is_warned_of_before_training),
        cmocka_unit_test(a_one_pass_run_prunes_only_with_scores_up_front),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

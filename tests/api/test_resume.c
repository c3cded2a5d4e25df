/* Runs that are saved and go on, as they were or changed on request. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "support/elaborate.h"

#define KEEP(count) PLAN("return ctx:all():limit(" #count ")")

/* Closes the run, and goes on in a new pruner with this config. */
static rig *restart_as(rig *run, bh_config config, unsigned flags) {
    const blob saved = rig_save(run);
    rig_close(run);
    config.resuming = true;
    run = elaborate_open(config);
    rig_load(run, saved, flags);
    free(saved.bytes);
    return run;
}

static rig *restart(rig *run) {
    return restart_as(run, run->config, 0);
}

static void assert_same_checkpoint(rig *run, blob expected) {
    const blob saved = rig_save(run);
    assert_true(same_bytes(saved, expected));
    free(saved.bytes);
}

/* ---- Exactly as if it had never stopped ------------------------------------------------------ */

typedef struct visit {
    int64_t epoch;
    int64_t id;
    float weight;
    double progress;
} visit;

typedef struct trace {
    visit visits[600];
    size_t count;
    blob end;
} trace;

static void train_and_note(rig *run, int64_t at, int64_t step, trace *noted) {
    for (int64_t i = at; i < at + step; i++)
        noted->visits[noted->count++] =
            (visit){run->plan.epoch, run->ids[i], run->weights[i], bh_pruner_progress(run->pruner)};
    elaborate_train(run, step);
}

/* Runs to the end, with a restart after every so many steps; 0 for none. */
static void trace_run(trace *noted, bh_config config, int steps_between) {
    const int64_t step = config.step_size ? config.step_size : 1;
    rig *run = elaborate_open(config);
    for (int steps = 0; rig_plan(run);)
        for (int64_t at = 0; at < run->plan.count; at += step) {
            train_and_note(run, at, step, noted);
            if (++steps == steps_between) {
                run = restart(run);
                steps = 0;
                break;
            }
        }
    noted->end = rig_save(run);
    rig_close(run);
}

static void assert_restarts_change_nothing(bh_config config, int steps_between) {
    trace *traces = zeroed(2, sizeof *traces);
    trace_run(&traces[0], config, 0);
    trace_run(&traces[1], config, steps_between);
    assert_true(traces[0].count > 100);
    assert_int_equal(traces[1].count, traces[0].count);
    for (size_t i = 0; i < traces[0].count; i++) {
        const visit unbroken = traces[0].visits[i];
        const visit resumed = traces[1].visits[i];
        assert_int_equal(resumed.epoch, unbroken.epoch);
        assert_int_equal(resumed.id, unbroken.id);
        assert_same(resumed.weight, unbroken.weight);
        assert_same(resumed.progress, unbroken.progress);
    }
    assert_true(same_bytes(traces[1].end, traces[0].end));
    free(traces[0].end.bytes);
    free(traces[1].end.bytes);
    free(traces);
}

/* That is mid-epoch, at each epoch's very end, and many times in one epoch. */
TEST(a_restart_after_every_step) {
    for (int form = 0; form < FORM_COUNT; form++) {
        bh_config config = elaborate_config(form);
        config.save = 0.45;
        config.step_size = 8;
        config.normalize_weights = true;
        assert_restarts_change_nothing(config, 1);
    }
}

TEST(restarts_without_a_budget_or_steps) {
    for (int form = 0; form < FORM_COUNT; form++)
        assert_restarts_change_nothing(elaborate_config(form), 20);
}

TEST(restarts_of_every_built_in_policy) {
    for (int64_t i = 0; bh_policy_builtin(i); i++)
        assert_restarts_change_nothing(CONFIG(.policy = bh_policy_builtin(i), .epochs = 6,
                                              .signal_count = 1,
                                              .signals = (const char *[]){"correct"}),
                                       37);
}

TEST(before_the_first_plan_with_scores_given) {
    const bh_config config = elaborate_config(FORM_EACH);
    rig *unbroken = elaborate_open(config);
    rig *resumed = elaborate_open(config);
    rig *unscored = elaborate_open(config);
    rig_score_all(unbroken, loss_is_noisy);
    rig_score_all(resumed, loss_is_noisy);
    resumed = restart(resumed);
    const uint64_t expected = elaborate_finish(unbroken);
    assert_int_equal(elaborate_finish(resumed), expected);
    assert_int_not_equal(elaborate_finish(unscored), expected);
    rig_close(unscored);
    rig_close(resumed);
    rig_close(unbroken);
}

TEST(what_was_read_ahead_is_trained_again) {
    rig *run = elaborate_open(elaborate_config(FORM_LEVELS));
    for (int64_t trained = 0; trained <= 30; trained += 30) {
        elaborate_run(run, 1, trained);
        const bh_plan before = run->plan;
        const int64_t next = run->ids[trained];
        run = restart(run);
        rig_plan(run);
        assert_int_equal(run->plan.epoch, before.epoch);
        assert_int_equal(run->plan.digest, before.digest);
        assert_int_equal(run->plan.kept, before.kept);
        assert_same(run->plan.weight_sum, before.weight_sum);
        assert_int_equal(run->plan.start, trained);
        assert_int_equal(run->plan.count, before.kept - trained);
        assert_int_equal(run->ids[0], next);
        elaborate_train(run, INT64_MAX);
    }
    rig_close(run);
}

TEST(no_epoch_is_lost_between_two_halves) {
    rig *run = elaborate_open(CONFIG(.epochs = 4));
    rig_epoch(run, loss_is_id);
    rig_epoch(run, loss_is_id);
    run = restart(run);
    for (int64_t epoch = 3; epoch <= 4; epoch++) {
        assert_true(rig_epoch(run, loss_is_id));
        assert_int_equal(run->plan.epoch, epoch);
        assert_int_equal(run->plan.count, 100);
    }
    assert_false(rig_plan(run));
    assert_int_equal(rig_stats(run).spent, 400);
    rig_close(run);
}

TEST(saving_after_a_load_gives_the_same_bytes) {
    static const int moments[][2] = {{0, -1}, {0, 0}, {2, 9}, {2, -1}, {6, -1}};
    for (int form = 0; form < FORM_COUNT; form++)
        for (size_t i = 0; i < LENGTH(moments); i++) {
            rig *run = elaborate_open(elaborate_config(form));
            elaborate_run(run, moments[i][0], moments[i][1]);
            const blob saved = rig_save(run);
            run = restart(run);
            assert_same_checkpoint(run, saved);
            if (moments[i][1] >= 0 && rig_plan(run))
                assert_same_checkpoint(run, saved);
            free(saved.bytes);
            rig_close(run);
        }
}

TEST(a_file_holds_the_bytes_of_a_buffer_and_can_rewind_a_run) {
    bh_config config = elaborate_config(FORM_EACH);
    config.samples = 70001; /* its arrays are written in several pieces */
    config.epochs = 3;
    rig *run = elaborate_open(config);
    elaborate_run(run, 2, -1);
    assert_ok(run, bh_pruner_save(run->pruner, "run"));
    const blob stored = read_file("run");
    assert_same_checkpoint(run, stored);
    const uint64_t expected = elaborate_finish(run);
    assert_ok(run, bh_pruner_load(run->pruner, "run", 0));
    assert_int_equal(elaborate_finish(run), expected);
    free(stored.bytes);
    rig_close(run);
}

TEST(a_load_is_followed_by_a_plan) {
    rig *run = elaborate_open(elaborate_config(FORM_EACH));
    elaborate_run(run, 0, 5);
    run = restart(run);
    assert_refused(run, bh_pruner_advance(run->pruner, 1), BH_ERROR_ORDER, "plan first");
    assert_refused(run, bh_pruner_read(run->pruner, 0, 1, NULL, NULL), BH_ERROR_ORDER,
                   "plan first");
    rig_close(run);
}

TEST(a_finished_run_stays_finished_with_its_scores) {
    rig *run = elaborate_open(elaborate_config(FORM_EACH));
    elaborate_finish(run);
    const uint64_t ending = elaborate_finish(run);
    run = restart(run);
    assert_same(bh_pruner_progress(run->pruner), 1);
    assert_int_equal(elaborate_finish(run), ending);
    rig_close(run);
}

/* ---- Other shards ---------------------------------------------------------------------------- */

TEST(the_rest_of_the_epoch_is_sharded_afresh) {
    for (int form = 0; form < FORM_COUNT; form++) {
        bh_config config = elaborate_config(form);
        rig *whole = elaborate_open(config);
        elaborate_run(whole, 1, 11);
        const blob saved = rig_save(whole);
        const int64_t kept = whole->plan.kept;
        config.shards = 6;
        config.threads = 3;
        config.scalar_only = true;
        for (config.shard = 0; config.shard < 6; config.shard++) {
            rig *part = elaborate_open(config);
            rig_load(part, saved, 0);
            rig_plan(part);
            assert_int_equal(part->plan.count, (kept - 11 + 5) / 6);
            assert_int_equal(part->plan.padding, 11 + 6 * part->plan.count - kept);
            for (int64_t i = 0; i < part->plan.count; i++) {
                const int64_t position = (11 + config.shard + 6 * i) % kept;
                assert_int_equal(part->ids[i], whole->ids[position]);
                assert_same(part->weights[i], whole->weights[position]);
            }
            rig_close(part);
        }
        free(saved.bytes);
        rig_close(whole);
    }
}

TEST(padding_that_was_passed_over_is_not_saved) {
    rig *run = elaborate_open(CONFIG(.shards = 7));
    rig_plan(run);
    rig_advance(run, 105);
    run = restart_as(run, CONFIG(.shards = 1), 0);
    assert_int_equal(rig_stats(run).spent, 100);
    rig_plan(run);
    assert_int_equal(run->plan.epoch, 2);
    rig_close(run);
}

/* ---- Another schedule ------------------------------------------------------------------------ */

TEST(a_finished_run_is_extended) {
    bh_config config = CONFIG(.epochs = 5, .policy = "repb", .score_decay = 0.5, .signal_count = 1,
                              .signals = (const char *[]){"margin"});
    rig *unbroken = elaborate_open(config);
    elaborate_run(unbroken, 3, -1);
    config.epochs = 3;
    rig *run = elaborate_open(config);
    elaborate_finish(run);
    run = restart_as(run, unbroken->config, BH_LOAD_NEW_SCHEDULE);
    assert_same(bh_pruner_progress(run->pruner), 0.6);
    assert_int_equal(elaborate_finish(run), elaborate_finish(unbroken));
    rig_close(unbroken);
    rig_close(run);
}

TEST(a_last_epoch_that_ended_early_is_not_taken_up_again) {
    rig *run = elaborate_open(CONFIG(.epochs = 1));
    rig_plan(run);
    rig_advance(run, 10);
    assert_false(rig_plan(run));
    run = restart(restart_as(run, CONFIG(.epochs = 2), BH_LOAD_NEW_SCHEDULE));
    rig_plan(run);
    assert_int_equal(run->plan.epoch, 2);
    assert_int_equal(rig_stats(run).spent, 10);
    rig_close(run);
}

TEST(a_smaller_budget_cuts_the_saved_plan_and_keeps_its_order) {
    for (int form = 0; form < FORM_COUNT; form++) {
        bh_config config = elaborate_config(form);
        rig *whole = elaborate_open(config);
        elaborate_run(whole, 0, 10);
        const blob saved = rig_save(whole);
        config.save = 0.95;
        rig *run = elaborate_open(config);
        rig_load(run, saved, BH_LOAD_NEW_SCHEDULE);
        run = restart(run);
        rig_plan(run);
        assert_int_equal(run->plan.count, 20);
        int64_t found = 0;
        for (int64_t i = 10; i < whole->plan.count && found < 20; i++)
            found += run->ids[found] == whole->ids[i] && run->weights[found] == whole->weights[i];
        assert_int_equal(found, 20);
        elaborate_train(run, INT64_MAX);
        assert_false(rig_plan(run));
        assert_int_equal(rig_stats(run).spent, 30);
        free(saved.bytes);
        rig_close(run);
        rig_close(whole);
    }
}

TEST(a_new_step_size_pads_the_saved_epoch_and_meets_the_budget) {
    rig *run = elaborate_open(CONFIG(.epochs = 4, .save = 0.25, .step_size = 10));
    rig_plan(run);
    rig_advance(run, 30);
    run = restart_as(run, CONFIG(.epochs = 4, .save = 0.25, .step_size = 16), BH_LOAD_NEW_SCHEDULE);
    static const int64_t counts[] = {80, 96, 96};
    for (size_t i = 0; i < LENGTH(counts); i++) {
        assert_true(rig_epoch(run, NULL));
        assert_int_equal(run->plan.count, counts[i]);
    }
    assert_false(rig_plan(run));
    assert_int_equal(rig_stats(run).spent, 288);
    rig_close(run);
}

/* ---- The policy ------------------------------------------------------------------------------ */

static rig *after_one_epoch(const char *text, const char *params) {
    write_text("my.lua", text);
    rig *run = elaborate_open(CONFIG(.policy = "my.lua", .params = params, .watch = true));
    rig_epoch(run, loss_is_id);
    return run;
}

static int64_t next_kept(rig *run) {
    assert_true(rig_epoch(run, loss_is_id));
    return run->plan.kept;
}

#define KEEP_N \
    "return { params = { n = {} }, plan = function(ctx, p) return ctx:all():limit(p.n) end }"

TEST(the_script_and_parameters_outlive_their_file) {
    rig *run = after_one_epoch(KEEP_N, "{\"n\": 15}");
    assert_int_equal(unlink("my.lua"), 0);
    run = restart(run);
    assert_int_equal(next_kept(run), 15);
    bh_config nameless = run->config;
    nameless.policy = nameless.params = NULL;
    run = restart_as(run, nameless, 0);
    assert_int_equal(next_kept(run), 15);
    assert_int_equal(run->warning_count, 0);
    rig_close(run);
}

TEST(a_file_that_was_edited_meanwhile_is_an_ordinary_reload) {
    rig *run = after_one_epoch(PLAN("ctx.state.n = 7 return ctx:all():limit(10)"), NULL);
    rig_plan(run);
    write_text("my.lua", "return { migrate = function(s) s.n = 3 * s.n end, "
                         "plan = function(ctx) return ctx:all():limit(ctx.state.n) end }");
    run = restart(run);
    assert_int_equal(next_kept(run), 10);
    assert_int_equal(next_kept(run), 21);

    write_text("my.lua", "return {");
    run = restart(run);
    assert_int_equal(next_kept(run), 21);
    assert_int_equal(run->warning_count, 1);
    run = restart(run);
    assert_int_equal(next_kept(run), 21);
    assert_int_equal(run->warning_count, 0);
    rig_close(run);
}

TEST(a_parameter_that_only_the_edited_file_declares_can_be_set) {
    rig *run = after_one_epoch(KEEP(10), NULL);
    write_text("my.lua", KEEP_N);
    run = restart_as(run, CONFIG(.policy = "my.lua", .params = "{\"n\": 20}", .watch = true), 0);
    assert_int_equal(next_kept(run), 20);
    assert_int_equal(run->warning_count, 0);
    rig_close(run);
}

TEST(a_run_that_has_moved_watches_the_file_in_its_new_folder) {
    rig *run = after_one_epoch(KEEP(10), NULL);
    assert_int_equal(mkdir("moved", 0777) || chdir("moved"), 0);
    write_text("my.lua", KEEP(20));
    run = restart(run);
    assert_int_equal(next_kept(run), 20);
    rig_close(run);
}

TEST(a_restart_does_not_undo_what_was_handed_over) {
    rig *run = after_one_epoch(KEEP_N, "{\"n\": 15}");
    assert_ok(run, bh_pruner_reload(run->pruner, NULL, NULL, "{\"n\": 20}"));
    for (int i = 0; i < 2; i++) { /* while it waits, and once it runs */
        run = restart(run);
        assert_int_equal(next_kept(run), 20);
    }
    rig_close(run);
}

TEST(a_host_that_names_another_policy_or_parameters_gets_them) {
    rig *run = after_one_epoch(KEEP_N, "{\"n\": 15}");
    run = restart_as(run, CONFIG(.policy = "my.lua", .params = "{\"n\": 20}"), 0);
    assert_int_equal(next_kept(run), 20);
    run = restart_as(run, CONFIG(.policy = "random"), 0);
    assert_int_equal(next_kept(run), 70);
    rig_close(run);
}

TEST(the_same_script_under_another_name_keeps_its_parameters) {
    rig *run = after_one_epoch(KEEP_N, "{\"n\": 15}");
    write_text("my.lua", "-- edited\n" KEEP_N);
    run = restart_as(run, CONFIG(.policy = "./my.lua"), 0);
    assert_int_equal(next_kept(run), 15);
    assert_int_equal(rename("my.lua", "moved.lua"), 0);
    run = restart_as(run, CONFIG(.policy = "moved.lua"), 0);
    assert_int_equal(next_kept(run), 15);
    rig_close(run);
}

/* ---- The default policy ---------------------------------------------------------------------- */

static bh_config unnamed(const char *params) {
    bh_config config = CONFIG(.params = params);
    config.policy = NULL;
    return config;
}

static void assert_same_epochs(rig *run, rig *expected) {
    for (int epoch = 0; epoch < 3; epoch++) {
        rig_epoch(run, loss_is_noisy);
        rig_epoch(expected, loss_is_noisy);
        assert_int_equal(run->plan.digest, expected->plan.digest);
    }
    assert_int_equal(run->warning_count, 0);
    rig_close(run);
    rig_close(expected);
}

static rig *reopened_as(rig *saved_run, bh_config config) {
    const blob saved = rig_save(saved_run);
    rig *run = rig_open_config(config);
    rig_load(run, saved, 0);
    free(saved.bytes);
    return run;
}

TEST(a_new_run_that_names_no_policy_has_auto) {
    assert_same_epochs(rig_open_config(unnamed(NULL)), rig_open(.policy = "auto"));
}

TEST(a_saved_run_keeps_its_policy_until_one_is_named) {
    const char *params[] = {NULL, "{\"ratio\": 0.8}"};
    for (size_t i = 0; i < LENGTH(params); i++) {
        rig *former = rig_open(.policy = "infobatch", .params = params[i]);
        rig_epoch(former, loss_is_noisy);
        rig *once = reopened_as(former, unnamed(params[i]));
        rig *named = reopened_as(once, CONFIG(.policy = "auto"));
        bool waiting = false;
        assert_ok(named, bh_pruner_change_waiting(named->pruner, &waiting));
        assert_true(waiting);
        assert_same_epochs(reopened_as(once, unnamed(params[i])), former);
        rig_close(named);
        rig_close(once);
    }
}

TEST(a_new_run_with_the_parameters_of_the_former_default_is_told_to_name_it) {
    rig *run = rig_open_config(unnamed("{\"ratio\": 0.8}"));
    assert_refused(run, bh_pruner_plan(run->pruner, NULL), BH_ERROR_ARGUMENT,
                   "these parameters are for 'infobatch', so name it");
    rig_close(run);
    assert_open_refused(unnamed("{\"xyzzy\": 1}"), BH_ERROR_ARGUMENT, "unknown parameter 'xyzzy'");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(a_restart_after_every_step),
        scratch_test(restarts_without_a_budget_or_steps),
        scratch_test(restarts_of_every_built_in_policy),
        scratch_test(before_the_first_plan_with_scores_given),
        scratch_test(what_was_read_ahead_is_trained_again),
        scratch_test(no_epoch_is_lost_between_two_halves),
        scratch_test(saving_after_a_load_gives_the_same_bytes),
        scratch_test(a_file_holds_the_bytes_of_a_buffer_and_can_rewind_a_run),
        scratch_test(a_load_is_followed_by_a_plan),
        scratch_test(a_finished_run_stays_finished_with_its_scores),
        scratch_test(the_rest_of_the_epoch_is_sharded_afresh),
        scratch_test(padding_that_was_passed_over_is_not_saved),
        scratch_test(a_finished_run_is_extended),
        scratch_test(a_last_epoch_that_ended_early_is_not_taken_up_again),
        scratch_test(a_smaller_budget_cuts_the_saved_plan_and_keeps_its_order),
        scratch_test(a_new_step_size_pads_the_saved_epoch_and_meets_the_budget),
        scratch_test(the_script_and_parameters_outlive_their_file),
        scratch_test(a_file_that_was_edited_meanwhile_is_an_ordinary_reload),
        scratch_test(a_parameter_that_only_the_edited_file_declares_can_be_set),
        scratch_test(a_run_that_has_moved_watches_the_file_in_its_new_folder),
        scratch_test(a_restart_does_not_undo_what_was_handed_over),
        scratch_test(a_host_that_names_another_policy_or_parameters_gets_them),
        scratch_test(the_same_script_under_another_name_keeps_its_parameters),
        scratch_test(a_new_run_that_names_no_policy_has_auto),
        scratch_test(a_saved_run_keeps_its_policy_until_one_is_named),
        scratch_test(a_new_run_with_the_parameters_of_the_former_default_is_told_to_name_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

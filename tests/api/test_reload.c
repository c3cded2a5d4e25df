/* Changing the policy of a run that goes on. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "support/elaborate.h"

#define KEEP(count) PLAN("return ctx:all():limit(" #count ")")
#define KEEP_PARAM(fallback)                                                          \
    "return { params = { n = { default = " #fallback " } }, plan = function(ctx, p) " \
    "return ctx:all():limit(p.n) end }"

/* A run whose first epoch is behind it. */
static rig *watching(const char *text) {
    write_text("my.lua", text);
    rig *run = rig_open(.epochs = 100000, .policy = "my.lua", .watch = true);
    rig_epoch(run, loss_is_id);
    return run;
}

static int64_t next_kept(rig *run) {
    assert_true(rig_epoch(run, loss_is_id));
    return run->plan.kept;
}

static bool waiting(rig *run) {
    bool answer = false;
    assert_ok(run, bh_pruner_change_waiting(run->pruner, &answer));
    return answer;
}

static void close_unwarned(rig *run) {
    assert_string_equal(run->warnings, "");
    rig_close(run);
}

/* ---- Watching a file ------------------------------------------------------------------------- */

TEST(an_edit_applies_from_the_next_plan) {
    rig *run = watching(KEEP(10));
    rig_plan(run);
    assert_false(waiting(run));
    write_text("my.lua", KEEP(20));
    assert_true(waiting(run));
    assert_true(waiting(run));
    rig_train(run, loss_is_id);
    assert_int_equal(rig_stats(run).spent, 20);
    assert_int_equal(next_kept(run), 20);
    assert_false(waiting(run));
    close_unwarned(run);
}

TEST(watching_is_the_default_and_can_be_turned_off) {
    assert_true(BH_CONFIG_INIT.watch);
    write_text("my.lua", KEEP(10));
    rig *run = rig_open(.policy = "my.lua", .watch = false);
    write_text("my.lua", KEEP(20));
    assert_false(waiting(run));
    assert_int_equal(next_kept(run), 10);
    assert_ok(run, bh_pruner_reload(run->pruner, "my.lua", NULL, NULL));
    assert_int_equal(next_kept(run), 20);
    close_unwarned(run);
}

TEST(source_text_is_not_watched_under_its_name) {
    write_text("my.lua", KEEP(20));
    rig *run = rig_open(.policy = "my.lua", .policy_source = KEEP(10), .watch = true);
    assert_int_equal(next_kept(run), 10);
    close_unwarned(run);
}

TEST(an_editor_renames_a_new_file_over_it) {
    rig *run = watching(KEEP(10));
    write_text("my.lua.swap", KEEP(20));
    assert_int_equal(rename("my.lua.swap", "my.lua"), 0);
    assert_int_equal(next_kept(run), 20);
    close_unwarned(run);
}

TEST(an_editor_truncates_it_and_then_writes) {
    rig *run = watching(KEEP(10));
    write_text("my.lua", "");
    assert_false(waiting(run));
    assert_int_equal(next_kept(run), 10);
    assert_int_equal(run->warning_count, 0);
    write_file("my.lua", (blob){KEEP(20), 30});
    assert_int_equal(next_kept(run), 10);
    write_text("my.lua", KEEP(20));
    assert_int_equal(next_kept(run), 20);
    assert_int_equal(run->warning_count, 1);
    rig_close(run);
}

TEST(an_editor_moves_it_away_for_a_moment) {
    rig *run = watching(KEEP(10));
    assert_int_equal(rename("my.lua", "my.lua~"), 0);
    assert_false(waiting(run));
    assert_int_equal(next_kept(run), 10);
    write_text("my.lua", KEEP(20));
    assert_int_equal(next_kept(run), 20);
    close_unwarned(run);
}

TEST(a_link_is_swapped) {
    write_text("first.lua", KEEP(10));
    write_text("second.lua", KEEP(20));
    assert_int_equal(symlink("first.lua", "my.lua"), 0);
    rig *run = watching(KEEP(10));
    assert_int_equal(symlink("second.lua", "link") || rename("link", "my.lua"), 0);
    assert_int_equal(next_kept(run), 20);
    close_unwarned(run);
}

TEST(only_the_content_counts) {
    rig *run = watching(KEEP(10));
    write_text("my.lua", KEEP(10));
    assert_false(waiting(run));

    struct stat before;
    assert_int_equal(stat("my.lua", &before), 0);
    write_text("my.lua", KEEP(20));
    const struct timespec times[] = {before.st_atim, before.st_mtim};
    assert_int_equal(utimensat(AT_FDCWD, "my.lua", times, 0), 0);
    assert_int_equal(next_kept(run), 20);
    close_unwarned(run);
}

TEST(the_host_changes_its_working_folder) {
    rig *run = watching(KEEP(10));
    assert_int_equal(mkdir("elsewhere", 0777) || chdir("elsewhere"), 0);
    write_text("my.lua", KEEP(30));
    write_text("../my.lua", KEEP(20));
    assert_int_equal(next_kept(run), 20);
    close_unwarned(run);
}

TEST(a_file_that_cannot_be_read_is_reported_once) {
    rig *run = watching(KEEP(10));
    assert_int_equal(unlink("my.lua") || mkfifo("my.lua", 0666), 0);
    assert_int_equal(next_kept(run), 10);
    assert_int_equal(next_kept(run), 10);
    assert_int_equal(run->warning_count, 1);
    assert_contains(run->warnings, "my.lua: it is not a regular file");
    assert_int_equal(unlink("my.lua"), 0);
    write_text("my.lua", KEEP(20));
    assert_int_equal(next_kept(run), 20);
    rig_close(run);
}

/* ---- Handing over ---------------------------------------------------------------------------- */

TEST(the_host_hands_over_a_path_source_or_parameters) {
    rig *run = watching(KEEP_PARAM(10));
    assert_ok(run, bh_pruner_reload(run->pruner, NULL, NULL, "{\"n\": 15}"));
    assert_true(waiting(run));
    assert_int_equal(next_kept(run), 15);
    write_text("my.lua", KEEP_PARAM(11));
    assert_int_equal(next_kept(run), 15);
    assert_ok(run, bh_pruner_reload(run->pruner, NULL, NULL, "{}"));
    assert_int_equal(next_kept(run), 11);

    write_text("other.lua", KEEP(20));
    assert_ok(run, bh_pruner_reload(run->pruner, "other.lua", NULL, NULL));
    assert_int_equal(next_kept(run), 20);
    write_text("my.lua", KEEP(12));
    assert_false(waiting(run));
    write_text("other.lua", KEEP(21));
    assert_int_equal(next_kept(run), 21);

    assert_ok(run, bh_pruner_reload(run->pruner, NULL, KEEP(30), NULL));
    assert_int_equal(next_kept(run), 30);
    assert_ok(run, bh_pruner_reload(run->pruner, "random", NULL, "{\"ratio\": 0.6}"));
    assert_int_equal(next_kept(run), 40);
    close_unwarned(run);
}

TEST(a_parameter_that_only_the_edited_file_declares_can_be_set) {
    rig *run = watching(KEEP(10));
    write_text("my.lua", KEEP_PARAM(11));
    assert_refused(run, bh_pruner_reload(run->pruner, NULL, NULL, "{\"n\": true}"),
                   BH_ERROR_ARGUMENT, "'n' must be a number");
    assert_ok(run, bh_pruner_reload(run->pruner, NULL, NULL, "{\"n\": 15}"));
    assert_int_equal(next_kept(run), 15);
    close_unwarned(run);
}

TEST(changes_before_one_plan_add_up) {
    rig *run = watching(KEEP(10));
    assert_ok(run, bh_pruner_reload(run->pruner, NULL, KEEP_PARAM(20), NULL));
    assert_ok(run, bh_pruner_reload(run->pruner, NULL, NULL, "{\"n\": 25}"));
    assert_int_equal(next_kept(run), 25);
    close_unwarned(run);
}

TEST(what_is_handed_over_is_checked_at_once) {
    rig *run = watching(KEEP_PARAM(10));
    bh_pruner *pruner = run->pruner;
    assert_ok(run, bh_pruner_reload(pruner, NULL, NULL, "{\"n\": 15}"));
    assert_refused(run, bh_pruner_reload(pruner, NULL, NULL, NULL), BH_ERROR_ARGUMENT, "nothing");
    assert_refused(run, bh_pruner_reload(pruner, NULL, NULL, "{\"m\": 1}"), BH_ERROR_ARGUMENT,
                   "unknown parameter");
    assert_refused(run, bh_pruner_reload(pruner, "no.lua", NULL, NULL), BH_ERROR_FILE, "no.lua");
    assert_refused(run, bh_pruner_reload(pruner, "new", "\nreturn {", NULL), BH_ERROR_POLICY,
                   "new:2:");
    assert_refused(run, bh_pruner_change_waiting(pruner, NULL), BH_ERROR_ARGUMENT, "NULL");
    assert_int_equal(next_kept(run), 15);
    close_unwarned(run);
}

TEST(a_handed_script_that_cannot_plan_is_dropped) {
    rig *run = watching(KEEP(10));
    assert_ok(run, bh_pruner_reload(run->pruner, "new", PLAN("error('no')"), NULL));
    assert_int_equal(next_kept(run), 10);
    assert_false(waiting(run));
    write_text("my.lua", KEEP(20));
    assert_int_equal(next_kept(run), 20);
    assert_int_equal(run->warning_count, 1);
    assert_contains(run->warnings, "new:1: no");
    rig_close(run);
}

TEST(handed_parameters_apply_although_an_edit_is_refused) {
    rig *run = watching(KEEP_PARAM(10));
    write_text("my.lua", "return {");
    assert_ok(run, bh_pruner_reload(run->pruner, NULL, NULL, "{\"n\": 15}"));
    assert_int_equal(next_kept(run), 15);
    assert_int_equal(next_kept(run), 15);
    assert_int_equal(run->warning_count, 1);
    rig_close(run);
}

TEST(planning_early_applies_a_change_at_once_and_keeps_the_budget) {
    write_text("my.lua", KEEP(50));
    rig *run = rig_open(.epochs = 2, .save = 0.5, .policy = "my.lua", .watch = true);
    rig_plan(run);
    rig_advance(run, 10);
    write_text("my.lua", KEEP(60));
    assert_true(waiting(run));
    assert_int_equal(next_kept(run), 60);
    assert_int_equal(next_kept(run), 30);
    assert_false(rig_plan(run));
    close_unwarned(run);
}

/* ---- What the new script gets ---------------------------------------------------------------- */

#define COUNTING \
    "local s = ctx.state s.n = (s.n or 0) + 1 s.ids = ctx.id + s.n return ctx:all():limit(s.n)"

TEST(the_state_and_the_scores_carry_over_and_nothing_else) {
    rig *run = watching("string.mark = true " PLAN(COUNTING));
    next_kept(run);
    const int64_t id = run->ids[0];
    write_text("my.lua",
               PLAN("assert(rawget(string, 'mark') == nil) "
                    "return ctx:all():limit(ctx.state.ids[40]):weigh(1 + ctx.score:fill(0))"));
    assert_int_equal(next_kept(run), 42);
    assert_same(rig_score_of(run, id), (double)id);
    close_unwarned(run);
}

TEST(migrate_runs_once_for_each_new_text) {
#define MIGRATING(body)                                                               \
    "return { params = { x = { default = 0 } }, migrate = function(state, ctx) " body \
    " end, plan = function(ctx) return ctx:all():limit(ctx.state.count or 5) end }"
    rig *run = watching(MIGRATING("error('not at the start')"));
    write_text("my.lua", PLAN(COUNTING));
    assert_int_equal(next_kept(run), 1);
    write_text("my.lua", MIGRATING("return { count = state.n + 10 * ctx.epoch }"));
    assert_int_equal(next_kept(run), 31);
    write_text("my.lua", MIGRATING("state.count = state.count + 1"));
    assert_int_equal(next_kept(run), 32);
    assert_int_equal(next_kept(run), 32);
    assert_ok(run, bh_pruner_reload(run->pruner, NULL, NULL, "{\"x\": 1}"));
    assert_int_equal(next_kept(run), 32);
    close_unwarned(run);
}

TEST(migrate_does_not_run_for_an_edit_before_the_first_plan) {
    write_text("my.lua", KEEP(10));
    rig *run = rig_open(.policy = "my.lua", .watch = true);
    write_text("my.lua", MIGRATING("state.count = state.count + 1"));
    assert_int_equal(next_kept(run), 5);
    close_unwarned(run);
}

/* ---- Refusals -------------------------------------------------------------------------------- */

/* These meddle with the state and draw random numbers before they fail. */
#define MEDDLING(hooks, body)                                                              \
    "return { params = { form = { default = '' } }, " hooks " plan = function(ctx)\n"      \
    "ctx.state.count, ctx.state.exact = math.random(), ctx:random() ctx:log('x', 1) " body \
    " end }"

TEST(a_refused_edit_is_reported_once_and_leaves_no_trace) {
    static const char *const cases[][2] = {
        {"\nreturn {", "my.lua:2: unexpected symbol"},
        {"\nerror('at load')", "my.lua:2: at load"},
        {KEEP(10), "my.lua: unknown parameter"},
        {MEDDLING("", "error('in plan')"), "my.lua:2: in plan"},
        {MEDDLING("migrate = function(s) s.count = 0 error('in migrate') end,", ""),
         "my.lua:1: in migrate"},
        {MEDDLING("", ""), "my.lua:1: plan() returned no plan"},
        {MEDDLING("", "return ctx:all():weigh(-ctx.id)"), "my.lua:2: weights must be finite"},
        {MEDDLING("", "ctx.state.f = print return ctx:all()"), "my.lua:1: ctx.state.f is"},
        {MEDDLING("", "while true do end"), "my.lua:2: stopped at the time limit"},
        {MEDDLING("", "local s = 'x' while true do s = s .. s end"),
         "my.lua:2: stopped at the memory limit"},
    };
    bh_config config = elaborate_config(FORM_EACH);
    rig *undisturbed = elaborate_open(config);
    elaborate_run(undisturbed, 2, -1);
    const uint64_t expected = elaborate_finish(undisturbed);
    rig_close(undisturbed);

    const char *good = config.policy_source;
    config.policy = "my.lua";
    config.policy_source = NULL;
    config.watch = true;
    config.time_limit = 1.5;
    config.memory_limit = 16 << 20;
    for (size_t i = 0; i < LENGTH(cases); i++) {
        write_text("my.lua", good);
        rig *run = elaborate_open(config);
        elaborate_run(run, 2, -1);
        write_text("my.lua", cases[i][0]);
        assert_int_equal(elaborate_finish(run), expected);
        assert_contains(run->warnings, cases[i][1]);
        assert_int_equal(run->warning_count, 1);
        assert_int_equal(bh_pruner_error(run->pruner)->status, BH_OK);
        rig_close(run);
    }
}

TEST(each_new_mistake_is_reported) {
    static const char *const texts[] = {"error('a')", "error('b')", KEEP(10), "error('b')"};
    rig *run = watching(KEEP(10));
    for (size_t i = 0; i < LENGTH(texts); i++) {
        write_text("my.lua", texts[i]);
        assert_int_equal(next_kept(run), 10);
        assert_false(waiting(run));
    }
    assert_int_equal(run->warning_count, 3);
    rig_close(run);
}

/* ---- When the running policy fails ----------------------------------------------------------- */

TEST(on_request_the_error_is_returned_until_an_edit_mends_it) {
    rig *run = watching(PLAN("assert(ctx.epoch < 2, 'too late') " COUNTING));
    assert_plan_fails(run, "my.lua:1: too late");
    assert_plan_fails(run, "my.lua:1: too late");
    write_text("my.lua", PLAN(COUNTING));
    assert_int_equal(next_kept(run), 2);
    assert_int_equal(run->plan.epoch, 2);
    close_unwarned(run);
}

TEST(the_host_may_have_that_epoch_train_on_all_samples) {
    rig *run = rig_open(.on_error = BH_ON_ERROR_TRAIN_ALL,
                        .policy_source = PLAN("if ctx.epoch == 2 then ctx.state.n = 50 "
                                              "error('not now') end " COUNTING));
    assert_int_equal(next_kept(run), 1);
    assert_int_equal(next_kept(run), 100);
    assert_same(run->plan.weight_sum, 100);
    assert_int_equal(next_kept(run), 2);
    assert_int_equal(run->warning_count, 1);
    assert_contains(run->warnings, "trains on all samples: test.lua:1: not now");
    rig_close(run);
}

TEST(training_on_all_samples_keeps_to_the_steps_and_the_budget) {
    rig *run = rig_open(.epochs = 3, .save = 0.5, .step_size = 30,
                        .on_error = BH_ON_ERROR_TRAIN_ALL, .policy_source = PLAN("error('no')"));
    assert_int_equal(next_kept(run), 90);
    assert_int_equal(next_kept(run), 60);
    assert_false(rig_plan(run));
    rig_close(run);
}

TEST(a_refused_edit_does_not_train_on_all_samples) {
    write_text("my.lua", KEEP(10));
    rig *run = rig_open(.policy = "my.lua", .watch = true, .on_error = BH_ON_ERROR_TRAIN_ALL);
    write_text("my.lua", PLAN("error('no')"));
    assert_int_equal(next_kept(run), 10);
    rig_close(run);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(an_edit_applies_from_the_next_plan),
        scratch_test(watching_is_the_default_and_can_be_turned_off),
        scratch_test(source_text_is_not_watched_under_its_name),
        scratch_test(an_editor_renames_a_new_file_over_it),
        scratch_test(an_editor_truncates_it_and_then_writes),
        scratch_test(an_editor_moves_it_away_for_a_moment),
        scratch_test(a_link_is_swapped),
        scratch_test(only_the_content_counts),
        scratch_test(the_host_changes_its_working_folder),
        scratch_test(a_file_that_cannot_be_read_is_reported_once),
        scratch_test(the_host_hands_over_a_path_source_or_parameters),
        scratch_test(a_parameter_that_only_the_edited_file_declares_can_be_set),
        scratch_test(changes_before_one_plan_add_up),
        scratch_test(what_is_handed_over_is_checked_at_once),
        scratch_test(a_handed_script_that_cannot_plan_is_dropped),
        scratch_test(handed_parameters_apply_although_an_edit_is_refused),
        scratch_test(planning_early_applies_a_change_at_once_and_keeps_the_budget),
        scratch_test(the_state_and_the_scores_carry_over_and_nothing_else),
        scratch_test(migrate_runs_once_for_each_new_text),
        scratch_test(migrate_does_not_run_for_an_edit_before_the_first_plan),
        scratch_test(a_refused_edit_is_reported_once_and_leaves_no_trace),
        scratch_test(each_new_mistake_is_reported),
        scratch_test(on_request_the_error_is_returned_until_an_edit_mends_it),
        scratch_test(the_host_may_have_that_epoch_train_on_all_samples),
        scratch_test(training_on_all_samples_keeps_to_the_steps_and_the_budget),
        scratch_test(a_refused_edit_does_not_train_on_all_samples),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

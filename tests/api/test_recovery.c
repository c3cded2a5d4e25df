/* A script's fault does not end a run, or cost it samples. */
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "support/mixing.h"
#include "support/net.h"
#include "support/rank_group.h"

#define KEEP(count) PLAN("return ctx:all():limit(" #count ")")
#define KEEP_UNTIL(count, last) \
    PLAN("assert(ctx.epoch <= " #last ", 'too late') return ctx:all():limit(" #count ")")
#define WATCHING(...) \
    CONFIG(.policy = "my.lua", .watch = true, .on_error = BH_ON_ERROR_RECOVER, __VA_ARGS__)

static rig *watching(const char *text) {
    write_text("my.lua", text);
    return rig_open_config(WATCHING(.epochs = 20));
}

static int64_t next_kept(rig *run) {
    assert_true(rig_epoch(run, loss_is_id));
    return run->plan.kept;
}

static int64_t kept_after_edit(rig *run, const char *text) {
    write_text("my.lua", text);
    return next_kept(run);
}

static bool waiting(rig *run) {
    bool answer = false;
    assert_ok(run, bh_pruner_change_waiting(run->pruner, &answer));
    return answer;
}

static rig *restart(rig *run, bh_config config) {
    assert_ok(run, bh_pruner_save(run->pruner, "run.ckpt"));
    rig_close(run);
    run = rig_open_config(config);
    assert_ok(run, bh_pruner_load(run->pruner, "run.ckpt", 0));
    return run;
}

/* ---- The running script fails ---------------------------------------------------------------- */

TEST(all_three_recover_by_default) {
    assert_int_equal(BH_CONFIG_INIT.on_error, BH_ON_ERROR_RECOVER);
    assert_int_equal(BH_MIXER_CONFIG_INIT.on_error, BH_ON_ERROR_RECOVER);
    assert_int_equal(BH_SPARSITY_CONFIG_INIT.on_error, BH_ON_ERROR_RECOVER);
}

TEST(a_failure_at_the_first_plan_is_an_error) {
    rig *run = watching(KEEP_UNTIL(10, 0));
    assert_plan_fails(run, "my.lua:1: too late");
    assert_plan_fails(run, "my.lua:1: too late");
    assert_int_equal(kept_after_edit(run, KEEP_UNTIL(20, 1)), 20);
    assert_int_equal(next_kept(run), 100);
    assert_int_equal(run->warning_count, 1); /* what has never worked is not tried again */
    rig_close(run);
}

TEST(with_no_script_to_go_back_to_the_epoch_trains_on_everything) {
    rig *run = watching(PLAN("assert(ctx.epoch ~= 2, 'not now') return ctx:all():limit(10)"));
    assert_int_equal(next_kept(run), 10);
    assert_int_equal(next_kept(run), 100);
    assert_int_equal(next_kept(run), 10);
    assert_string_equal(run->warnings, "the policy failed, so this epoch trains on all samples: "
                                       "my.lua:1: not now\n");
    rig_close(run);
}

TEST(the_last_script_that_worked_takes_over_until_the_next_edit) {
    rig *run = watching(KEEP(10));
    next_kept(run);
    assert_int_equal(kept_after_edit(run, KEEP(15)), 15);
    assert_int_equal(kept_after_edit(run, KEEP_UNTIL(20, 3)), 20);
    assert_int_equal(next_kept(run), 15);
    assert_false(waiting(run));
    assert_int_equal(next_kept(run), 15);
    assert_string_equal(run->warnings, "the policy failed, so the last one that worked takes over: "
                                       "my.lua:1: too late\n");
    assert_int_equal(kept_after_edit(run, KEEP(30)), 30);
    rig_close(run);
}

TEST(a_mistake_that_several_edits_share_is_got_over_after_a_restart) {
    rig *run = watching(KEEP(10));
    next_kept(run);
    assert_int_equal(kept_after_edit(run, KEEP_UNTIL(20, 3)), 20);
    assert_int_equal(kept_after_edit(run, KEEP_UNTIL(30, 3)), 30);
    run = restart(run, run->config);
    assert_int_equal(next_kept(run), 10);
    assert_int_equal(run->warning_count, 2);
    rig_close(run);
}

TEST(handed_parameters_that_fail_later_give_way_to_those_before) {
    rig *run = watching("return { params = { n = { default = 90 } }, plan = function(ctx, p) "
                        "assert(p.n > ctx.epoch) return ctx:all():limit(p.n) end }");
    for (int epoch = 1; epoch <= 12; epoch++) { /* more changes than are remembered */
        assert_int_equal(next_kept(run), epoch == 1 ? 90 : 50 + epoch % 2);
        const char *params = epoch == 12 ? "{\"n\": 14}"
                             : epoch % 2 ? "{\"n\": 50}"
                                         : "{\"n\": 51}";
        assert_ok(run, bh_pruner_reload(run->pruner, NULL, NULL, params));
    }
    assert_int_equal(next_kept(run), 14);
    assert_int_equal(next_kept(run), 50);
    assert_int_equal(next_kept(run), 50);
    assert_int_equal(run->warning_count, 1);
    rig_close(run);
}

TEST(all_ranks_go_back_together) {
    write_text("my.lua", KEEP(10));
    rank_group *all = rank_group_open_config(2, WATCHING(.epochs = 4));
    rank_group_epoch(all, loss_is_id);
    write_text("my.lua", KEEP_UNTIL(20, 2));
    rank_group_epoch(all, loss_is_id);
    rank_group_epoch(all, loss_is_id);
    for (int32_t rank = 0; rank < 2; rank++) {
        assert_int_equal(rank_group_rig(all, rank)->plan.kept, 10);
        assert_int_equal(rank_group_rig(all, rank)->warning_count, 1);
    }
    rank_group_close(all);
}

/* ---- Planning early -------------------------------------------------------------------------- */

TEST(no_epoch_is_cut_short_for_a_change_that_is_refused) {
    static const char *const mistakes[] = {"return {", KEEP_UNTIL(20, 1), PLAN("return 1")};
    rig *run = watching(KEEP(10));
    rig_plan(run);
    for (size_t i = 0; i < LENGTH(mistakes); i++) {
        rig_observe(run, run->ids[i], 7);
        rig_advance(run, 1);
        write_text("my.lua", mistakes[i]);
        assert_false(waiting(run));
        assert_false(waiting(run));
        assert_int_equal(run->warning_count, i + 1);
    }
    assert_ok(run, bh_pruner_reload(run->pruner, NULL, KEEP_UNTIL(20, 1), NULL));
    assert_false(waiting(run));
    const int64_t observed = run->ids[0];
    rig_advance(run, 7);
    assert_int_equal(next_kept(run), 10);
    assert_same(rig_score_of(run, observed), 7);
    assert_int_equal(run->warning_count, 4);
    rig_close(run);
}

TEST(a_change_that_was_announced_applies_although_the_file_breaks) {
    rig *run = watching(KEEP(10));
    rig_plan(run);
    rig_advance(run, 1);
    write_text("my.lua", KEEP(20));
    assert_true(waiting(run));
    assert_int_equal(kept_after_edit(run, "return {"), 20);
    rig_close(run);
}

TEST(no_change_waits_in_the_last_epoch) {
    write_text("my.lua", KEEP(10));
    rig *run = rig_open_config(WATCHING(.epochs = 1));
    rig_plan(run);
    rig_advance(run, 1);
    write_text("my.lua", KEEP(20));
    assert_false(waiting(run));
    rig_close(run);
}

/* ---- Restarting ------------------------------------------------------------------------------ */

TEST(a_refused_edit_does_not_stop_a_restart) {
    static const char *const mistakes[] = {"return {", "", KEEP(20) /* lacks the parameter */};
    static const char *const paths[] = {"my.lua", "./my.lua"};
    for (size_t i = 0; i < LENGTH(mistakes) * LENGTH(paths); i++) {
        write_text("my.lua", "return { params = { n = { default = 1 } }, plan = function(ctx, p) "
                             "return ctx:all():limit(p.n) end }");
        bh_config config = WATCHING(.params = "{\"n\": 10}");
        rig *run = rig_open_config(config);
        next_kept(run);
        assert_int_equal(kept_after_edit(run, mistakes[i / 2]), 10);
        config.policy = paths[i % 2];
        run = restart(run, config);
        assert_int_equal(next_kept(run), 10);
        assert_int_equal(run->plan.epoch, 3);
        rig_close(run);
    }
}

TEST(nor_does_a_file_that_cannot_be_read) {
    rig *run = watching(KEEP(10));
    next_kept(run);
    assert_int_equal(unlink("my.lua") || mkdir("my.lua", 0777), 0);
    run = restart(run, run->config);
    assert_int_equal(next_kept(run), 10);
    rig_close(run);
    assert_int_equal(rmdir("my.lua"), 0);
    assert_open_refused(WATCHING(.epochs = 20), BH_ERROR_FILE, "my.lua");
}

TEST(ranks_restart_although_only_the_first_has_the_refused_edit) {
    static const char *const paths[] = {"0.lua", "1.lua"};
    write_text(paths[0], KEEP(10));
    write_text(paths[1], KEEP(10));
    for (int64_t epoch = 1; epoch <= 2; epoch++) {
        rank_group *all = rank_group_new_config(2, WATCHING(.epochs = 4));
        for (int32_t rank = 0; rank < 2; rank++)
            rank_group_rig(all, rank)->config.policy = paths[rank];
        assert_all_ok(all, call_open);
        for (int32_t rank = 0; epoch == 2 && rank < 2; rank++)
            assert_ok(rank_group_rig(all, rank),
                      bh_pruner_load(rank_group_rig(all, rank)->pruner, "run.ckpt", 0));
        assert_true(rank_group_epoch(all, loss_is_id));
        assert_int_equal(rank_group_rig(all, 1)->plan.epoch, epoch);
        assert_all_ok(all, call_sync);
        assert_ok(rank_group_rig(all, 0),
                  bh_pruner_save(rank_group_rig(all, 0)->pruner, "run.ckpt"));
        write_text(paths[0], "return {");
        rank_group_close(all);
    }
}

TEST(without_a_checkpoint_a_broken_file_is_still_an_error) {
    rig *run = watching("return {");
    assert_contains(run->warnings, "only a saved run can go on: my.lua:1:");
    assert_plan_fails(run, "my.lua:1:");
    rig_close(run);
    assert_open_refused(CONFIG(.policy = "my.lua"), BH_ERROR_POLICY, "my.lua:1:");
    assert_open_refused(WATCHING(.policy_source = "return {"), BH_ERROR_POLICY, "my.lua:1:");
}

/* ---- Whose error it is ----------------------------------------------------------------------- */

TEST(an_error_says_when_its_line_is_not_in_the_file_any_more) {
    rig *run = watching(KEEP_UNTIL(10, 1));
    next_kept(run);
    assert_int_equal(kept_after_edit(run, "\nerror('new')"), 100);
    assert_contains(run->warnings, "my.lua:2: new\n");
    assert_contains(run->warnings, "my.lua:1: too late (in an earlier version of the file");
    rig_close(run);
}

TEST(source_text_does_not_go_by_the_name_of_a_built_in) {
    rig *run = rig_open(.policy = "infobatch", .policy_source = KEEP_UNTIL(10, 0));
    assert_plan_fails(run, "too late");
    assert_string_equal(bh_pruner_error(run->pruner)->message, "policy:1: too late");
    rig_close(run);
}

/* ---- The mixer and the weight pruner --------------------------------------------------------- */

#define WEIGHS_UNTIL(weights, last) \
    "return { weights = function(ctx) assert(ctx.step <= " #last ") return " weights " end }"

static bh_mixer *open_mixer(void) {
    bh_mixer_config config = mixing_config();
    config.policy = "my.lua";
    config.policy_source = NULL;
    config.on_error = BH_ON_ERROR_RECOVER;
    bh_mixer *mixer = NULL;
    assert_int_equal(bh_mixer_open(&config, &mixer, NULL), BH_OK);
    return mixer;
}

TEST(a_mixer_goes_back_and_then_keeps_its_weights) {
    char drawn[MIXING_STEPS + 1] = "";
    write_text("my.lua", WEIGHS_UNTIL("{ web = 1, books = 0, code = 0 }", 16));
    bh_mixer *mixer = open_mixer();
    assert_int_equal(mixing_run(mixer, 8, NULL, drawn), BH_OK);
    write_text("my.lua", WEIGHS_UNTIL("{ web = 0, books = 1, code = 0 }", 8));
    assert_int_equal(mixing_run(mixer, 8, NULL, drawn), BH_OK);
    assert_int_equal(bh_mixer_save(mixer, "mix.ckpt"), BH_OK);
    bh_mixer_close(mixer);

    write_text("my.lua", "return {");
    mixer = open_mixer();
    assert_int_equal(mixing_run(mixer, 1, NULL, drawn), BH_ERROR_POLICY);
    assert_int_equal(bh_mixer_load(mixer, "mix.ckpt", 0), BH_OK);
    assert_int_equal(mixing_run(mixer, 16, NULL, drawn), BH_OK);
    assert_string_equal(drawn, "wwwwwwwwbbbbbbbbwwwwwwwwwwwwwwww");
    bh_mixer_close(mixer);
}

TEST(a_mixer_whose_weighted_sources_are_gone_takes_the_given_weights) {
    char drawn[MIXING_STEPS + 1] = "";
    write_text("my.lua", WEIGHS_UNTIL("{ web = 0, books = 1, code = 0 }", 0));
    bh_mixer *mixer = open_mixer();
    assert_int_equal(mixing_run(mixer, 100, NULL, drawn), BH_DONE);
    assert_int_equal(strspn(drawn, "b"), 9);
    assert_int_equal(strlen(drawn), MIXING_STEPS);
    bh_mixer_close(mixer);
}

static net *open_net(void) {
    return net_open(.policy = "my.lua", .watch = true, .on_error = BH_ON_ERROR_RECOVER,
                    .final_share = 0.0625, .rounds = 4);
}

static int64_t prune(net *model) {
    net_ok(model, bh_sparsity_prune(model->sparsity));
    const int64_t remaining = mask_remaining(bh_sparsity_mask(model->sparsity), BH_ALL_TENSORS);
    assert_int_equal(net_round(model, BH_CURRENT_ROUND).remaining, remaining);
    return remaining;
}

TEST(a_weight_pruner_prunes_nothing_in_that_round_or_goes_back) {
    write_text("my.lua", PRUNE("assert(ctx.round ~= 2)" BY_MAGNITUDE));
    net *model = open_net();
    assert_int_equal(prune(model), 1100);
    assert_int_equal(prune(model), 1100);
    assert_contains(model->warning, "this round prunes nothing: my.lua:2:");
    net_ok(model, bh_sparsity_save(model->sparsity, "net.ckpt"));
    net_close(model);

    write_text("my.lua", "return {");
    model = open_net();
    net_refused(model, bh_sparsity_prune(model->sparsity), BH_ERROR_POLICY, "my.lua:1:");
    net_ok(model, bh_sparsity_load(model->sparsity, "net.ckpt"));
    write_text("my.lua", PRUNE("assert(ctx.round ~= 4)" BY_MAGNITUDE));
    assert_int_equal(prune(model), 275);
    assert_int_equal(prune(model), 138);
    net_close(model);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(all_three_recover_by_default),
        scratch_test(a_failure_at_the_first_plan_is_an_error),
        scratch_test(with_no_script_to_go_back_to_the_epoch_trains_on_everything),
        scratch_test(the_last_script_that_worked_takes_over_until_the_next_edit),
        scratch_test(a_mistake_that_several_edits_share_is_got_over_after_a_restart),
        scratch_test(handed_parameters_that_fail_later_give_way_to_those_before),
        scratch_test(all_ranks_go_back_together),
        scratch_test(no_epoch_is_cut_short_for_a_change_that_is_refused),
        scratch_test(a_change_that_was_announced_applies_although_the_file_breaks),
        scratch_test(no_change_waits_in_the_last_epoch),
        scratch_test(a_refused_edit_does_not_stop_a_restart),
        scratch_test(nor_does_a_file_that_cannot_be_read),
        scratch_test(ranks_restart_although_only_the_first_has_the_refused_edit),
        scratch_test(without_a_checkpoint_a_broken_file_is_still_an_error),
        scratch_test(an_error_says_when_its_line_is_not_in_the_file_any_more),
        scratch_test(source_text_does_not_go_by_the_name_of_a_built_in),
        scratch_test(a_mixer_goes_back_and_then_keeps_its_weights),
        scratch_test(a_mixer_whose_weighted_sources_are_gone_takes_the_given_weights),
        scratch_test(a_weight_pruner_prunes_nothing_in_that_round_or_goes_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

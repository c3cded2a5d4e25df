/* Taking a covariate out of the losses. */
#include <stdlib.h>

#include "support/rank_group.h"
#include "support/saved.h"

static const char *const names[] = {"other", "t"};
#define WITH_COVARIATE .signals = names, .signal_count = 2, .covariate = "t"

static bh_status report(rig *run, int64_t id, float loss, float covariate) {
    const void *signals[] = {NULL, &covariate};
    const bh_batch batch = {
        .size = sizeof batch, .count = 1, .ids = &id, .losses = &loss, .signals = signals};
    return bh_pruner_observe(run->pruner, &batch, NULL);
}

/* Three timesteps with three samples each, whose losses at the same rank average 37, 74 and 148. */
static void train_nine(rig *run) {
    const float scales[] = {1, 10, 100};
    const float hardness[] = {1, 2, 4};
    rig_plan(run);
    for (int id = 0; id < 9; id++)
        assert_ok(run, report(run, id, scales[id % 3] * hardness[id / 3], (float)(id % 3)));
}

TEST(a_loss_becomes_the_mean_loss_at_its_rank_among_like_covariates) {
    for (int64_t epochs = 1; epochs <= 2; epochs++) { /* the last epoch is merged in another way */
        rig *run = rig_open(.samples = 12, .epochs = epochs, WITH_COVARIATE);
        train_nine(run);
        assert_ok(run, report(run, 9, 5, NAN));
        assert_ok(run, report(run, 10, INFINITY, 1));
        rig_advance(run, 12);
        rig_plan(run);
        const float expected[] = {37, 37, 37, 74, 74, 74, 148, 148, 148, 5, NAN, NAN};
        const blob saved = rig_save(run);
        rig *resumed = rig_open(.samples = 12, .epochs = epochs, WITH_COVARIATE);
        rig_load(resumed, saved, 0);
        for (int id = 0; id < 12; id++) {
            assert_same(rig_score_of(run, id), expected[id]);
            assert_same(rig_score_of(resumed, id), expected[id]);
        }
        assert_int_equal(rig_stats(run).non_finite, 1);
        free(saved.bytes);
        rig_close(resumed);
        rig_close(run);
    }
}

TEST(a_covariate_that_never_varies_changes_nothing) {
    for (int64_t samples = 1; samples < 3000; samples = samples * 3 - 1) {
        rig *run = rig_open(.samples = samples, WITH_COVARIATE);
        rig_plan(run);
        for (int64_t id = 0; id < samples; id++)
            assert_ok(run, report(run, id, loss_is_noisy(id, 1), 7));
        rig_advance(run, samples);
        rig_plan(run);
        for (int64_t id = 0; id < samples; id++)
            assert_same(rig_score_of(run, id), loss_is_noisy(id, 1));
        rig_close(run);
    }
}

TEST(a_failed_plan_keeps_the_reports_and_a_decay_takes_the_adjusted_loss) {
    rig *run = rig_open(.samples = 9, WITH_COVARIATE, .score_decay = 0.5, .decay_from_zero = true,
                        .policy_source = PLAN("assert(ctx.epoch == 1 or ctx.columns.go) "
                                              "return ctx:all():weigh(ctx.loss:fill(1))"));
    train_nine(run);
    rig_advance(run, 9);
    assert_plan_fails(run, "assertion failed");
    assert_ok(run, bh_pruner_attach(run->pruner, "go", (float[9]){0}, BH_FLOAT32, 9));
    assert_ok(run, report(run, 6, 7, 0));
    rig_plan(run);
    assert_same(rig_weight_of(run, 8), 149);
    assert_same(rig_score_of(run, 8), 74.5);
    rig_close(run);
}

/* ---- Ranks and resuming ---------------------------------------------------------------------- */

#define LONG_RUN .samples = 600, .epochs = 8, .policy = "infobatch", WITH_COVARIATE

static void train_share(rig *run, int64_t first, int64_t end) {
    for (int64_t at = first; at < end; at++) {
        const int64_t id = run->ids[at];
        const float timestep = (float)((id * 37 + run->plan.epoch * 11) % 101);
        assert_ok(run, report(run, id, loss_is_noisy(id, run->plan.epoch) * timestep, timestep));
    }
    rig_advance(run, (end - first) * run->config.shards);
}

TEST(plans_are_the_same_on_several_ranks_and_after_a_resume) {
    rig *alone = rig_open(LONG_RUN);
    rig *resumed = rig_open(LONG_RUN);
    rank_group *all = rank_group_open(3, LONG_RUN);
    for (int epoch = 1; epoch <= 4; epoch++) {
        rig_plan(alone);
        rig_plan(resumed);
        rank_group_plan(all);
        assert_true(epoch == 1 || alone->plan.kept < 600);
        assert_int_equal(resumed->plan.digest, alone->plan.digest);
        train_share(alone, 0, alone->plan.count);
        for (int32_t rank = 0; rank < 3; rank++) {
            rig *run = rank_group_rig(all, rank);
            assert_int_equal(run->plan.digest, alone->plan.digest);
            train_share(run, 0, run->plan.count);
        }

        train_share(resumed, 0, 100);
        const blob saved = rig_save(resumed);
        rig_close(resumed);
        resumed = rig_open(LONG_RUN);
        rig_load(resumed, saved, 0);
        free(saved.bytes);
        rig_plan(resumed);
        train_share(resumed, 0, resumed->plan.count);
    }
    rank_group_close(all);
    rig_close(resumed);
    rig_close(alone);
}

TEST(mistakes_are_refused) {
    assert_open_refused(CONFIG(.covariate = "t"), BH_ERROR_ARGUMENT,
                        "'t' is not among the signals");

    rig *run = rig_open(WITH_COVARIATE);
    rig_score_all(run, loss_is_id); /* which needs none */
    rig_plan(run);
    assert_same(rig_score_of(run, 3), 3);
    const bh_batch bare = {
        .size = sizeof bare, .count = 1, .ids = &(int64_t){0}, .losses = &(float){1}};
    assert_refused(run, bh_pruner_observe(run->pruner, &bare, NULL), BH_ERROR_ARGUMENT,
                   "lack the covariate 't'");

    const blob saved = rig_save(run);
    rig *other = rig_open(.signals = names, .signal_count = 2);
    assert_refused(other, bh_pruner_load_buffer(other->pruner, saved.bytes, saved.size, 0),
                   BH_ERROR_CHECKPOINT, "its covariate is t, and this one's none");
    free(saved.bytes);
    rig_close(other);
    rig_close(run);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_loss_becomes_the_mean_loss_at_its_rank_among_like_covariates),
        cmocka_unit_test(a_covariate_that_never_varies_changes_nothing),
        cmocka_unit_test(a_failed_plan_keeps_the_reports_and_a_decay_takes_the_adjusted_loss),
        cmocka_unit_test(plans_are_the_same_on_several_ranks_and_after_a_resume),
        cmocka_unit_test(mistakes_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

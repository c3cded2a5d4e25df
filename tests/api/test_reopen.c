/* Reopening an epoch does what saving and loading would. */
#include <stdlib.h>

#include "support/rank_group.h"
#include "support/saved.h"

/* Trains on 14 samples of the second epoch: the plan's first, or every other one. */
static rig *in_mid_epoch(int64_t stride) {
    rig *run = rig_open(.policy = "infobatch", .epochs = 4);
    rig_epoch(run, loss_is_noisy);
    rig_plan(run);
    for (int64_t step = 0; step < 14; step++) {
        rig_observe(run, run->ids[step * stride], (float)step);
        rig_advance(run, 1);
    }
    return run;
}

TEST(the_run_goes_on_as_after_a_save_and_a_load) {
    for (int64_t stride = 1; stride <= 2; stride++) {
        rig *loaded = in_mid_epoch(stride);
        const blob saved = rig_save(loaded);
        rig_load(loaded, saved, 0);
        free(saved.bytes);

        rig *run = in_mid_epoch(stride);
        assert_ok(run, bh_pruner_reopen(run->pruner));
        assert_ok(run, bh_pruner_reopen(run->pruner));
        assert_refused(run, bh_pruner_advance(run->pruner, 1), BH_ERROR_ORDER, "plan first");
        for (int64_t epoch = 2; epoch <= 4; epoch++) {
            assert_true(rig_epoch(run, loss_is_noisy) && rig_epoch(loaded, loss_is_noisy));
            assert_int_equal(run->plan.epoch, epoch);
            assert_int_equal(run->plan.start, epoch == 2 ? 14 : 0);
            assert_int_equal(rig_hash(run), rig_hash(loaded));
        }
        rig_close(loaded);
        rig_close(run);
    }
}

TEST(with_nothing_left_of_an_epoch_the_next_plan_is_the_usual_one) {
    rig *run = rig_open(.epochs = 2);
    for (int64_t epoch = 1; epoch <= 4; epoch++) {
        assert_ok(run, bh_pruner_reopen(run->pruner));
        assert_int_equal(rig_epoch(run, loss_is_id), epoch <= 2);
    }
    assert_int_equal(rig_stats(run).spent, 200);
    rig_close(run);
}

static bh_status call_reopen(member *self) {
    return bh_pruner_reopen(self->run->pruner);
}

TEST(ranks_share_out_the_rest_and_keep_their_losses) {
    rank_group *all = rank_group_open(2, .epochs = 2);
    rank_group_plan(all);
    const int64_t theirs = rank_group_rig(all, 1)->ids[0];
    rank_group_steps(all, 0, 10, loss_is_id);
    assert_all_ok(all, call_reopen);
    assert_true(rank_group_epoch(all, loss_is_id));
    assert_int_equal(rank_group_rig(all, 1)->plan.start, 20);
    assert_int_equal(rank_group_rig(all, 1)->plan.count, 40);
    rank_group_plan(all);
    assert_same(rig_score_of(rank_group_rig(all, 0), theirs), (double)theirs);
    rank_group_close(all);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_run_goes_on_as_after_a_save_and_a_load),
        cmocka_unit_test(with_nothing_left_of_an_epoch_the_next_plan_is_the_usual_one),
        cmocka_unit_test(ranks_share_out_the_rest_and_keep_their_losses),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

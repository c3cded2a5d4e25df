/* What holds for any plan. Every draw is seeded, so these pass or fail for good. */
#include <stdio.h>
#include <stdlib.h>

#include "base/random.h"
#include "support/rig.h"

TEST(no_plan_repeats_an_id_or_misstates_its_weights) {
    for (uint64_t seed = 0; seed < 8; seed++)
        for (int64_t policy = 0; bh_policy_builtin(policy); policy++) {
            const int64_t samples =
                1 + (int64_t)bh_random_below(seed, 0, UINT64_C(4) << 2 * (seed % 7));
            const int64_t step = seed % 2 ? 1 + samples / 7 : 0;
            rig *run = rig_open_for_builtin(CONFIG(.samples = samples, .epochs = 4, .seed = seed,
                                                   .step_size = step,
                                                   .policy = bh_policy_builtin(policy)));
            while (rig_epoch(run, loss_is_noisy)) {
                assert_distinct_ids(run);
                assert_in_range(run->plan.kept, 1, samples);
                double sum = 0;
                for (int64_t i = 0; i < run->plan.count; i++) {
                    assert_true(run->weights[i] > 0 && isfinite(run->weights[i]));
                    sum += run->weights[i];
                }
                assert_near(run->plan.weight_sum, sum, sum * 1e-12);
            }
            rig_close(run);
        }
}

TEST(thinning_keeps_an_exact_count_of_the_easy_and_all_the_rest) {
    for (uint64_t seed = 0; seed < 20; seed++) {
        const int64_t easy = 1 + (int64_t)bh_random_below(seed, 0, 6000);
        const int64_t percent = (int64_t)bh_random_below(seed, 1, 100);
        char params[32];
        snprintf(params, sizeof params, "{\"ratio\": 0.%02d}", (int)percent);
        rig *run =
            rig_open(.samples = 2 * easy, .seed = seed, .policy = "infobatch", .params = params);
        rig_score_all(run, loss_is_id);
        rig_plan(run);
        int64_t kept_easy = 0;
        for (int64_t i = 0; i < run->plan.count; i++) {
            const double weight = run->ids[i] < easy ? 100 / (100 - (double)percent) : 1;
            assert_near(run->weights[i], weight, weight * 1e-7);
            kept_easy += run->ids[i] < easy;
        }
        assert_int_equal(kept_easy, easy * (100 - percent) / 100);
        assert_int_equal(run->plan.kept - kept_easy, easy);
        rig_close(run);
    }
}

/* Over many plans, each sample below `easy` must be kept with its chance, and so weigh 1 on
 * average; the others always. The spread of the counts is checked too, since fixed draws would
 * widen it and draws that take turns would narrow it. */
static void check_unbiased(const char *source, int64_t easy, double (*chance)(int64_t id)) {
    const int64_t plans = 100;
    rig *run = rig_open(.samples = easy + 10, .epochs = plans, .policy_source = source);
    double *weight = zeroed((size_t)easy + 10, sizeof *weight);
    while (rig_epoch(run, NULL))
        for (int64_t i = 0; i < run->plan.count; i++)
            weight[run->ids[i]] += run->weights[i] / (double)plans;
    double sum = 0;
    double squares = 0;
    for (int64_t id = 0; id < easy; id++) {
        const double error = (weight[id] - 1) / sqrt((1 / chance(id) - 1) / (double)plans);
        assert_near(error, 0, 5);
        sum += error;
        squares += error * error;
    }
    assert_near(sum / sqrt((double)easy), 0, 4);
    assert_near(squares / (double)easy, 1, 4 * sqrt(2 / (double)easy));
    for (int64_t id = easy; id < easy + 10; id++)
        assert_near(weight[id], 1, 1e-12);
    free(weight);
    rig_close(run);
}

static double one_in_four(int64_t id) {
    (void)id;
    return 0.25;
}

static double by_id(int64_t id) {
    return (double)(id % 7 + 2) / 10;
}

#define EASY "local easy = ctx.id:lt(ctx.samples - 10) "

TEST(every_easy_sample_is_equally_likely_and_its_weight_unbiased) {
    const char *source = PLAN(EASY "return ctx:all():thin(easy, 0.25)");
    check_unbiased(source, 400, one_in_four);
    check_unbiased(source, 6000, one_in_four);
}

TEST(weights_stay_unbiased_when_thinned_twice_or_by_chances) {
    check_unbiased(PLAN(EASY "return ctx:all():thin(easy, 0.5):thin(easy, 0.5)"), 400, one_in_four);
    check_unbiased(PLAN(EASY "return ctx:all():thin(easy, (ctx.id % 7 + 2) / 10)"), 400, by_id);
}

TEST(the_order_is_independent_of_the_selection) {
    rig *run =
        rig_open(.samples = 4, .epochs = 180, .policy_source = PLAN("return ctx:all():limit(2)"));
    size_t pairs[4 * 3] = {0};
    while (rig_epoch(run, NULL))
        pairs[run->ids[0] * 3 + run->ids[1] - (run->ids[1] > run->ids[0])]++;
    assert_true(unevenness(pairs, LENGTH(pairs)) < 4);
    rig_close(run);
}

TEST(neighbouring_seeds_and_epochs_share_no_plan) {
    uint64_t hashes[16];
    size_t count = 0;
    for (uint64_t seed = 0; seed < 4; seed++) {
        rig *run = rig_open(.epochs = 4, .seed = seed);
        while (rig_epoch(run, NULL) && count < LENGTH(hashes)) {
            hashes[count] = rig_hash(run);
            assert_not_in_set(hashes[count], hashes, count);
            count++;
        }
        rig_close(run);
    }
    assert_int_equal(count, LENGTH(hashes));
}

TEST(the_digest_covers_members_order_and_weights) {
    const char *sources[] = {
        PLAN("return ctx:all()"),
        PLAN("return ctx:keep(ctx.id:lt(99))"),
        PLAN("return ctx:keep(ctx.id:gt(0))"),
        PLAN("return ctx:all():order(ctx.id)"),
        PLAN("return ctx:all():order(-ctx.id)"),
        PLAN("return ctx:all():weigh(2)"),
        PLAN("return ctx:all():weigh(2 + ctx.id:eq(99))"),
        PLAN("return ctx:keep(ctx.id:lt(2)):thin(ctx.id:lt(2), 0.5)"),
        PLAN("return ctx:keep(ctx.id:lt(2)):thin(ctx.id:lt(2), 0.75)"),
    };
    uint64_t digests[LENGTH(sources)];
    for (size_t i = 0; i < LENGTH(sources); i++) {
        rig *run = rig_open(.policy_source = sources[i]);
        rig_plan(run);
        digests[i] = run->plan.digest;
        assert_not_in_set(digests[i], digests, i);
        rig_close(run);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_plan_repeats_an_id_or_misstates_its_weights),
        cmocka_unit_test(thinning_keeps_an_exact_count_of_the_easy_and_all_the_rest),
        cmocka_unit_test(every_easy_sample_is_equally_likely_and_its_weight_unbiased),
        cmocka_unit_test(weights_stay_unbiased_when_thinned_twice_or_by_chances),
        cmocka_unit_test(the_order_is_independent_of_the_selection),
        cmocka_unit_test(neighbouring_seeds_and_epochs_share_no_plan),
        cmocka_unit_test(the_digest_covers_members_order_and_weights),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

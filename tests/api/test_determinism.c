/* The same plans, bit for bit, however and wherever they are computed. */
#include <fenv.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/rig.h"
#include "support/scripts.h"

enum {
    SEVERAL_SLICES = 2 * 65536 + 77
};

static void check_machines_agree(const char *policy) {
    const struct {
        int threads;
        bool scalar_only;
    } machines[] = {{1, false}, {2, false}, {7, false}, {2, true}};
    rig *runs[LENGTH(machines)];
    for (size_t i = 0; i < LENGTH(machines); i++)
        runs[i] = rig_open(.samples = SEVERAL_SLICES, .policy = policy, .score_decay = 0.3,
                           .threads = machines[i].threads, .scalar_only = machines[i].scalar_only);
    for (int epoch = 1; epoch <= 2; epoch++) {
        rig_epoch(runs[0], loss_is_noisy);
        const uint64_t hash = rig_hash(runs[0]);
        for (size_t i = 1; i < LENGTH(machines); i++) {
            rig_epoch(runs[i], loss_is_noisy);
            assert_int_equal(runs[i]->plan.digest, runs[0]->plan.digest);
            assert_same(runs[i]->plan.weight_sum, runs[0]->plan.weight_sum);
            assert_int_equal(rig_hash(runs[i]), hash);
        }
    }
    for (size_t i = 0; i < LENGTH(machines); i++)
        rig_close(runs[i]);
}

TEST(threads_and_vector_code_do_not_show_in_the_built_in_policies) {
    const char *policies[] = {"infobatch", "seta", "repb", "static", "random", "full"};
    for (size_t i = 0; i < LENGTH(policies); i++)
        check_machines_agree(policies[i]);
}

TEST(threads_and_vector_code_do_not_show_in_any_primitive) {
    check_machines_agree(EVERY_PRIMITIVE);
}

static rig *after_one_epoch(int64_t samples, int threads) {
    rig *run = rig_open(.samples = samples, .threads = threads, .policy = EVERY_PRIMITIVE);
    rig_epoch(run, loss_is_noisy);
    return run;
}

TEST(the_rounding_mode_of_the_host_is_neither_used_nor_changed) {
    rig *plain = after_one_epoch(1000, 1);
    rig *odd = after_one_epoch(1000, 1);
    rig_plan(plain);
    fesetround(FE_UPWARD);
    rig_plan(odd);
    const int mode = fegetround();
    fesetround(FE_TONEAREST);
    assert_int_equal(mode, FE_UPWARD);
    assert_int_equal(odd->plan.digest, plain->plan.digest);
    rig_close(plain);
    rig_close(odd);
}

TEST(the_final_scores_ignore_the_rounding_mode_of_the_host) {
    float plain[1000];
    float odd[LENGTH(plain)];
    rig *run = rig_open(.samples = LENGTH(plain), .epochs = 2, .score_decay = 0.3);
    while (rig_epoch(run, loss_is_noisy))
        continue;
    assert_ok(run, bh_pruner_scores(run->pruner, 0, LENGTH(plain), plain));
    fesetround(FE_UPWARD);
    const bh_status status = bh_pruner_scores(run->pruner, 0, LENGTH(odd), odd);
    const int mode = fegetround();
    fesetround(FE_TONEAREST);
    assert_ok(run, status);
    assert_int_equal(mode, FE_UPWARD);
    assert_memory_equal(odd, plain, sizeof plain);
    rig_close(run);
}

TEST(a_forked_child_goes_on_to_the_same_plan) {
    rig *run = after_one_epoch(70000, 2);
    rig *twin = after_one_epoch(70000, 2);
    rig_plan(twin);
    const pid_t child = fork();
    if (child == 0)
        _exit(bh_pruner_plan(run->pruner, &run->plan) != BH_OK ||
              run->plan.digest != twin->plan.digest);
    int status = -1;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    rig_close(run);
    rig_close(twin);
}

/* float32 cannot tell 2^24 + 1 from 2^24. */
TEST(ids_positions_and_counts_are_exact_past_float_precision) {
    const int64_t odd = (1 << 24) + 1;
    rig *run = rig_open(.samples = odd + 2, .threads = 2,
                        .policy_source = PLAN("if ctx.epoch == 1 then return ctx:all() end "
                                              "assert(ctx.trained:count() == 2 ^ 24 + 3) "
                                              "assert(ctx.score[2 ^ 24 + 1] == 5) "
                                              "local late = ctx.position:eq(2 ^ 24 + 1) "
                                              "return ctx:keep(ctx.seen:either(late))"));
    int64_t late = 0;
    assert_ok(run, bh_pruner_plan(run->pruner, &run->plan));
    assert_int_equal(run->plan.kept, odd + 2);
    assert_ok(run, bh_pruner_read(run->pruner, odd, 1, &late, NULL));
    rig_observe(run, odd, 5);
    rig_train(run, NULL);
    rig_plan(run);
    assert_int_equal(run->plan.kept, 2);
    assert_same(rig_weight_of(run, odd), 1);
    assert_same(rig_weight_of(run, late), 1);
    rig_close(run);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(threads_and_vector_code_do_not_show_in_the_built_in_policies),
        cmocka_unit_test(threads_and_vector_code_do_not_show_in_any_primitive),
        cmocka_unit_test(the_rounding_mode_of_the_host_is_neither_used_nor_changed),
        cmocka_unit_test(the_final_scores_ignore_the_rounding_mode_of_the_host),
        cmocka_unit_test(a_forked_child_goes_on_to_the_same_plan),
        cmocka_unit_test(ids_positions_and_counts_are_exact_past_float_precision),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

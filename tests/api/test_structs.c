/* Hosts that are older or newer than the library, or that forgot an initialiser. */
#include <stdlib.h>
#include <string.h>

#include "support/rig.h"

/* The struct of an older host ends before `field`. It is exactly that large on the heap, so the
 * sanitized build sees any access past it. */
#define OLDER(type, field, value) older(&(value), offsetof(type, field))

static void *older(const void *current, size_t size) {
    size_t *copy = memcpy(zeroed(1, size), current, size);
    *copy = size;
    return copy;
}

TEST(the_defaults_are_as_documented) {
    const bh_config config = BH_CONFIG_INIT;
    assert_int_equal(config.size, sizeof config);
    assert_same(config.save, BH_NO_BUDGET);
    assert_int_equal(config.shards, 1);
    assert_int_equal(config.threads, 1);
}

TEST(initialising_writes_only_the_size_that_it_is_given) {
    bh_config config = {.shards = 77};
    bh_config_init(&config, offsetof(bh_config, shard));
    assert_int_equal(config.size, offsetof(bh_config, shard));
    assert_same(config.save, BH_NO_BUDGET);
    assert_int_equal(config.shards, 77);
}

TEST(an_older_config_gets_the_defaults_for_what_it_lacks) {
    const bh_config current = CONFIG(.save = 0.5, .shards = 4);
    bh_config *config = OLDER(bh_config, save, current);
    bh_pruner *pruner = NULL;
    assert_int_equal(bh_pruner_open(config, &pruner, NULL), BH_OK);
    bh_plan plan = BH_PLAN_INIT;
    bh_stats stats = BH_STATS_INIT;
    assert_int_equal(bh_pruner_plan(pruner, &plan), BH_OK);
    assert_int_equal(bh_pruner_stats(pruner, &stats), BH_OK);
    assert_int_equal(plan.count, 100);
    assert_int_equal(stats.budget, 0);
    bh_pruner_close(pruner);
    free(config);
}

TEST(a_newer_config_is_refused_only_if_it_uses_what_is_new) {
    struct {
        bh_config known;
        int64_t novelty;
    } config;
    bh_config_init(&config.known, sizeof config);
    config.known.samples = config.known.epochs = 1;
    config.known.policy = "full";
    bh_pruner *pruner = NULL;
    bh_error error;
    assert_int_equal(bh_pruner_open(&config.known, &pruner, &error), BH_OK);
    bh_pruner_close(pruner);
    config.novelty = 1;
    assert_true(bh_pruner_open(&config.known, &pruner, &error) == BH_ERROR_ARGUMENT);
    assert_contains(error.message, "upgrade the library");
}

TEST(older_results_are_filled_in_as_far_as_they_go) {
    rig *run = rig_open(.samples = 7);
    bh_plan plan = {.size = offsetof(bh_plan, padding), .padding = 77, .kept = 77};
    assert_ok(run, bh_pruner_plan(run->pruner, &plan));
    assert_int_equal(plan.size, offsetof(bh_plan, padding));
    assert_int_equal(plan.count, 7);
    assert_int_equal(plan.padding, 77);
    assert_int_equal(plan.kept, 77);
    rig_close(run);
}

TEST(newer_results_get_zeros_for_what_the_library_lacks) {
    rig *run = rig_open(.save = 0.5);
    struct {
        bh_stats known;
        int64_t novelty;
    } stats = {{.size = sizeof stats}, 77};
    assert_ok(run, bh_pruner_stats(run->pruner, &stats.known));
    assert_int_equal(stats.known.size, sizeof stats);
    assert_int_equal(stats.known.budget, 500);
    assert_int_equal(stats.novelty, 0);
    rig_close(run);
}

TEST(an_older_batch_is_read_as_far_as_it_goes) {
    rig *run = rig_open(.samples = 1);
    rig_plan(run);
    const bh_batch current = {.count = 1, .ids = run->ids, .losses = &(float){3}, .epoch = 9};
    bh_batch *batch = OLDER(bh_batch, epoch, current);
    double mean = 0;
    assert_ok(run, bh_pruner_observe(run->pruner, batch, &mean));
    assert_same(mean, 3);
    free(batch);
    rig_close(run);
}

TEST(a_struct_that_was_not_initialised_is_refused) {
    const char *hint = "initialise it with its BH_*_INIT macro";
    const size_t sizes[] = {0, 13, (size_t)0xcdcdcdcdcdcdcdc8};
    rig *run = rig_open(.samples = 1);
    rig_epoch(run, NULL);
    for (size_t i = 0; i < LENGTH(sizes); i++) {
        const size_t size = sizes[i];
        const bh_status calls[] = {
            bh_pruner_plan(run->pruner, &(bh_plan){.size = size}),
            bh_pruner_stats(run->pruner, &(bh_stats){.size = size}),
            bh_pruner_observe(run->pruner, &(bh_batch){.size = size}, NULL),
            bh_pruner_score(run->pruner, &(bh_batch){.size = size}),
            bh_pruner_observe_tokens(run->pruner, &(bh_batch)BH_BATCH_INIT,
                                     &(bh_tokens){.size = size}),
        };
        for (size_t call = 0; call < LENGTH(calls); call++)
            assert_refused(run, calls[call], BH_ERROR_ARGUMENT, hint);
        assert_open_refused((bh_config){.size = size}, BH_ERROR_ARGUMENT, hint);
    }
    assert_int_equal(rig_stats(run).epoch, 1);
    rig_close(run);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_defaults_are_as_documented),
        cmocka_unit_test(initialising_writes_only_the_size_that_it_is_given),
        cmocka_unit_test(an_older_config_gets_the_defaults_for_what_it_lacks),
        cmocka_unit_test(a_newer_config_is_refused_only_if_it_uses_what_is_new),
        cmocka_unit_test(older_results_are_filled_in_as_far_as_they_go),
        cmocka_unit_test(newer_results_get_zeros_for_what_the_library_lacks),
        cmocka_unit_test(an_older_batch_is_read_as_far_as_it_goes),
        cmocka_unit_test(a_struct_that_was_not_initialised_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

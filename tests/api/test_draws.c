/* Drawing prompts through the C calls. tests/python/test_draws.py has the ranks and the scripts. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/random.h"
#include "billhook/draw.h"
#include "support/rig.h"
#include "support/saved.h"

enum {
    PROMPTS = 1500,
    DRAW = 50,
    STEPS = 150,
    ROLLOUTS = 4
};

static rig *open_for_draws(const char *policy) {
    bh_config config = CONFIG(.samples = PROMPTS, .steps = STEPS, .step_size = DRAW);
    config.epochs = 0;
    config.policy = policy;
    return rig_open_config(config);
}

static bh_draw_stats stats_of(rig *run) {
    bh_draw_stats stats = BH_DRAW_STATS_INIT;
    assert_ok(run, bh_pruner_draw_stats(run->pruner, &stats));
    return stats;
}

/* Pass rates go from 0 to 1 with the id. Every 97th prompt has no rewards. */
static void answer(rig *run, int64_t id) {
    const uint64_t key = bh_random_bits((uint64_t)stats_of(run).draws, (uint64_t)id);
    double rewards[ROLLOUTS];
    for (uint64_t i = 0; i < ROLLOUTS; i++)
        rewards[i] = (int64_t)(bh_random_bits(key, i) % 4) < id % 5 ? 2.5 : -1;
    assert_ok(run, id % 97 ? bh_pruner_reward(run->pruner, &id, 1, rewards, ROLLOUTS)
                           : bh_pruner_release(run->pruner, &id, 1));
}

/* Answers each draw after the next one, and chains the ids on to `digest`. */
static uint64_t run_draws(rig *run, int draws, uint64_t digest) {
    while (draws-- > 0) {
        int64_t late[DRAW], ids[DRAW], waiting, count;
        assert_ok(run, bh_pruner_in_flight(run->pruner, late, DRAW, &waiting));
        assert_ok(run, bh_pruner_draw(run->pruner, DRAW, ids, &count));
        assert_int_equal(stats_of(run).in_flight, waiting + DRAW);
        for (int64_t i = 0; i < count; i++)
            digest = bh_random_bits(digest, (uint64_t)ids[i]);
        while (waiting > 0)
            answer(run, late[--waiting]);
    }
    return digest;
}

/* As in test_golden.c: if this fails, the change is wrong, not the numbers. */
TEST(draws_never_change_even_across_a_resume) {
    const struct {
        const char *policy;
        uint64_t digest;
    } runs[] = {
        {NULL, 0xe09bb9db6634dfcb}, /* frontier */
        {"mopps", 0x2609075bf5d339c1},
        {"greso", 0xa121f7c0dab131b2},
        {"pools", 0x3d8cbfc24cddcccd},
    };
    int changed = 0;
    for (size_t i = 0; i < sizeof runs / sizeof *runs; i++) {
        rig *run = open_for_draws(runs[i].policy);
        rig *resumed = open_for_draws(runs[i].policy);
        const uint64_t half = run_draws(run, STEPS / 2, 0);
        const blob saved = rig_save(run);
        rig_load(resumed, saved, 0);
        const uint64_t digest = run_draws(run, STEPS / 2, half);
        assert_int_equal(run_draws(resumed, STEPS / 2, half), digest);
        assert_int_equal(run->warning_count + resumed->warning_count, 0);
        if (digest != runs[i].digest) {
            print_error("run %zu gave 0x%016" PRIx64 "\n", i, digest);
            changed++;
        }
        free(saved.bytes);
        rig_close(resumed);
        rig_close(run);
    }
    assert_int_equal(changed, 0);
}

TEST(rewards_may_come_after_the_last_draw) {
    rig *run = rig_open(.samples = 5, .epochs = 1);
    int64_t ids[5], count;
    assert_ok(run, bh_pruner_draw(run->pruner, 3, ids, &count));
    assert_ok(run, bh_pruner_draw(run->pruner, 3, ids + 3, &count));
    assert_int_equal(count, 2);
    assert_int_equal(bh_pruner_draw(run->pruner, 3, ids, &count), BH_DONE);
    assert_int_equal(count, 0);

    assert_ok(run, bh_pruner_reward(run->pruner, ids + 3, 2, (double[]){-1.5, 4, 7, 7}, 2));
    assert_ok(run, bh_pruner_release(run->pruner, ids, 1));
    bh_reward_sums sums[5];
    assert_ok(run, bh_pruner_reward_sums(run->pruner, 0, 5, sums));
    assert_memory_equal(&sums[ids[0]], &(bh_reward_sums){0}, sizeof *sums);
    assert_memory_equal(&sums[ids[3]], (&(bh_reward_sums){2, 2.5, 1, 1}), sizeof *sums);
    assert_memory_equal(&sums[ids[4]], (&(bh_reward_sums){2, 14, 1, 0}), sizeof *sums);
    assert_ok(run, bh_pruner_in_flight(run->pruner, NULL, 0, &count));
    assert_int_equal(count, 2);
    rig_close(run);
}

TEST(bad_arguments_change_nothing) {
    rig *run = open_for_draws(NULL);
    bh_pruner *pruner = run->pruner;
    int64_t ids[2] = {7}, count;
    bh_reward_sums sums;
    const double rewards[] = {0, 1, 1, NAN};
#define REFUSED(call, fragment) assert_refused(run, call, BH_ERROR_ARGUMENT, fragment)
    REFUSED(bh_pruner_reward(pruner, ids, 1, rewards, 2), "id 7: it was not drawn");
    REFUSED(bh_pruner_draw(pruner, 2, NULL, &count), "NULL");
    assert_ok(run, bh_pruner_draw(pruner, 2, ids, &count));

    const blob before = rig_save(run);
    REFUSED(bh_pruner_draw(pruner, 2, ids, NULL), "NULL");
    REFUSED(bh_pruner_draw(pruner, INT64_MIN, ids, &count), "a draw must be of 1 to");
    REFUSED(bh_pruner_reward(pruner, ids, 2, rewards, 2), "NaN");
    REFUSED(bh_pruner_reward(pruner, ids, 2, NULL, 2), "NULL");
    REFUSED(bh_pruner_reward(pruner, ids, -1, rewards, 2), "-1 ids");
    REFUSED(bh_pruner_reward(pruner, ids, 2, rewards, INT64_MAX), "each id needs");
    REFUSED(bh_pruner_reward(pruner, (int64_t[]){ids[0], ids[0]}, 2, rewards, 1), "twice");
    REFUSED(bh_pruner_release(pruner, (int64_t[]){ids[0], PROMPTS}, 2), "the ids go from");
    REFUSED(bh_pruner_in_flight(pruner, ids, 1, &count), "the buffer holds 1");
    REFUSED(bh_pruner_reward_sums(pruner, INT64_MAX, 1, &sums), "cannot read");
    REFUSED(bh_pruner_reward_sums(pruner, 0, 1, NULL), "NULL");
    REFUSED(bh_pruner_draw_stats(pruner, NULL), "bh_draw_stats");
    const blob after = rig_save(run);
    assert_true(same_bytes(before, after));
    free(before.bytes);
    free(after.bytes);
    rig_close(run);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(draws_never_change_even_across_a_resume),
        cmocka_unit_test(rewards_may_come_after_the_last_draw),
        cmocka_unit_test(bad_arguments_change_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

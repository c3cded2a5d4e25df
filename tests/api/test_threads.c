/* The engine's threads and the host's. `make test` also runs this under ThreadSanitizer. */
#include <pthread.h>
#include <stdlib.h>

#include "support/elaborate.h"
#include "support/scripts.h"

enum {
    MANY_SAMPLES = 140000 /* three slices, so that workers are started */
};

static uint64_t digest_of_a_run(const char *policy, int threads) {
    rig *run = rig_open(.samples = MANY_SAMPLES, .epochs = 100, .policy = policy,
                        .threads = threads, .event_log = "events", .time_limit = INFINITY);
    rig_epoch(run, loss_is_noisy);
    rig_plan(run);
    const blob saved = rig_save(run);
    rig_load(run, saved, 0);
    rig_plan(run);
    const uint64_t digest = rig_hash(run);
    free(saved.bytes);
    rig_close(run);
    return digest;
}

TEST(workers_share_every_primitive) {
    static const char *const policies[] = {EVERY_PRIMITIVE, "infobatch", "seta"};
    for (size_t i = 0; i < LENGTH(policies); i++)
        assert_int_equal(digest_of_a_run(policies[i], 3), digest_of_a_run(policies[i], 1));
}

TEST(the_watchdog_stops_a_script_whatever_it_is_doing) {
    static const char *const scripts[] = {
        PLAN("while true do end"),
        PLAN("while true do pcall(string.rep, 'x', 1e6) end"),
        PLAN("while true do ctx:random():sum() end"),
    };
    for (size_t i = 0; i < LENGTH(scripts); i++) {
        rig *run = rig_open(.samples = MANY_SAMPLES, .threads = 3, .time_limit = 0.5,
                            .policy_source = scripts[i]);
        assert_plan_fails(run, "stopped at the time limit");
        rig_close(run);
    }
}

/* cmocka's checks are for the main thread, so this one only notes what happened. */
typedef struct worker {
    rig *run;
    bh_plan plan;
    bh_status status;
} worker;

static bh_status take_a_turn(worker *self) {
    bh_pruner *pruner = self->run->pruner;
    bh_status status = bh_pruner_plan(pruner, &self->plan);
    if (status == BH_OK)
        status = bh_pruner_advance(pruner, self->plan.count);
    for (int i = 0; i < 4 && status == BH_OK; i++)
        status = bh_pruner_save(pruner, "shared");
    return status;
}

static void ignore(void *user, const char *json) {
    (void)user, (void)json;
}

static void *work(void *argument) {
    worker *self = argument;
    while (self->status == BH_OK && (self->status = take_a_turn(self)) == BH_OK)
        self->status = bh_checkpoint_describe("shared", ignore, NULL, NULL);
    return NULL;
}

TEST(two_pruners_share_nothing_but_may_save_to_one_file) {
    bh_config config = elaborate_config(FORM_EACH);
    config.event_log = "events";
    worker workers[3];
    for (size_t i = 0; i < LENGTH(workers); i++)
        workers[i] = (worker){elaborate_open(config), BH_PLAN_INIT, BH_OK};
    work(&workers[0]);
    pthread_t other;
    assert_int_equal(pthread_create(&other, NULL, work, &workers[1]), 0);
    work(&workers[2]);
    assert_int_equal(pthread_join(other, NULL), 0);
    for (size_t i = 0; i < LENGTH(workers); i++) {
        assert_int_equal(workers[i].status, BH_DONE);
        assert_int_equal(workers[i].plan.digest, workers[0].plan.digest);
        rig_close(workers[i].run);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(workers_share_every_primitive),
        scratch_test(the_watchdog_stops_a_script_whatever_it_is_doing),
        scratch_test(two_pruners_share_nothing_but_may_save_to_one_file),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

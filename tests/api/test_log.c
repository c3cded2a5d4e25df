/* bh_pruner_log: the host's own values in the event log. */
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "support/saved.h"

static char latest[4096];

static void hear(void *user, const char *json) {
    (void)user;
    snprintf(latest, sizeof latest, "%s", json);
}

TEST(a_value_carries_the_position_before_during_and_after_the_run) {
    rig *run = rig_open(.samples = 100, .epochs = 2, .on_event = hear);
    assert_ok(run, bh_pruner_log(run->pruner, "accuracy", 0.1));
    assert_contains(latest, "{\"event\":\"log\",");
    assert_contains(latest, "\"name\":\"accuracy\",\"value\":0.1,\"epoch\":0,");

    assert_ok(run, bh_pruner_plan(run->pruner, NULL));
    assert_ok(run, bh_pruner_advance(run->pruner, 30));
    assert_ok(run, bh_pruner_log(run->pruner, "accuracy", 0.5));
    assert_contains(latest, "\"epoch\":1,\"kept\":100,\"cursor\":30,\"spent\":30,");

    while (rig_epoch(run, NULL))
        continue;
    assert_ok(run, bh_pruner_log(run->pruner, "test \"loss\"", NAN));
    assert_contains(latest, "\"name\":\"test \\\"loss\\\"\",\"value\":null,\"epoch\":2,");
    assert_contains(latest, "\"spent\":130,\"progress\":1,");
    rig_close(run);
}

TEST(a_bad_name_is_refused_whether_or_not_anyone_listens) {
    char too_long[257] = {0};
    memset(too_long, 'a', 256);
    const char *names[] = {NULL, "", too_long};
    for (int listening = 0; listening <= 1; listening++) {
        rig *run = rig_open(.on_event = listening ? hear : NULL);
        latest[0] = '\0';
        for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
            assert_int_equal(bh_pruner_log(run->pruner, names[i], 1), BH_ERROR_ARGUMENT);
            assert_contains(bh_pruner_error(run->pruner)->message, "a name of 1 to 255 bytes");
        }
        assert_string_equal(latest, "");
        assert_ok(run, bh_pruner_log(run->pruner, too_long + 1, 1));
        rig_close(run);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(a_value_carries_the_position_before_during_and_after_the_run),
        scratch_test(a_bad_name_is_refused_whether_or_not_anyone_listens),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

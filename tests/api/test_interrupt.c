/* The host's interrupt flag stops a script, and leaves the run as it was. */
#include <math.h>
#include <signal.h>
#include <sys/time.h>

#include "support/rig.h"

/* Spins, in compiled code and behind a pcall, for as long as the column `spin` starts with 1. */
#define SPINNER                                                             \
    PLAN("ctx.state.plans = (ctx.state.plans or 0) + 1 "                    \
         "while ctx.columns.spin[0] == 1 do "                               \
         "  pcall(function() local n = 0 while true do n = n + 1 end end) " \
         "end "                                                             \
         "return ctx:all():limit(10 * ctx.state.plans)")

static volatile sig_atomic_t flag;

static void set_flag(int number) {
    (void)number;
    flag = 1;
}

static void set_flag_soon(void) {
    flag = 0;
    signal(SIGALRM, set_flag);
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 50000}, NULL);
}

static void set_spin(rig *run, uint8_t spin) {
    const uint8_t column[100] = {spin};
    assert_ok(run, bh_pruner_attach(run->pruner, "spin", column, BH_UINT8, 100));
}

static void interrupt_a_plan(rig *run) {
    set_spin(run, 1);
    set_flag_soon();
    assert_refused(run, bh_pruner_plan(run->pruner, NULL), BH_ERROR_INTERRUPTED, "interrupted");
    flag = 0;
    set_spin(run, 0);
}

static void an_endless_loop_stops_and_changes_nothing(void **state) {
    (void)state;
    rig *run = rig_open(.policy_source = SPINNER, .interrupt = &flag, .time_limit = INFINITY,
                        .on_error = BH_ON_ERROR_TRAIN_ALL);
    set_spin(run, 0);
    rig_epoch(run, loss_is_id);
    interrupt_a_plan(run);
    assert_int_equal(rig_stats(run).epoch, 1);

    rig_plan(run);
    assert_int_equal(run->plan.kept, 20);
    assert_int_equal(run->warning_count, 0);
    rig_close(run);
}

static void an_interrupted_reload_is_tried_again(void **state) {
    (void)state;
    rig *run = rig_open(.interrupt = &flag, .time_limit = INFINITY);
    assert_ok(run, bh_pruner_reload(run->pruner, "spinner.lua", SPINNER, NULL));
    interrupt_a_plan(run);

    rig_plan(run);
    assert_int_equal(run->plan.kept, 10);
    assert_int_equal(run->warning_count, 0);
    rig_close(run);
}

static void a_flag_that_is_set_stops_even_a_quick_script(void **state) {
    (void)state;
    rig *run = rig_open(.interrupt = &flag);
    flag = 1;
    assert_refused(run, bh_pruner_plan(run->pruner, NULL), BH_ERROR_INTERRUPTED, "interrupted");
    flag = 0;
    assert_int_equal(rig_stats(run).epoch, 0);
    rig_close(run);
}

static void opening_can_be_interrupted(void **state) {
    (void)state;
    set_flag_soon();
    assert_open_refused(
        CONFIG(.policy_source = "while true do end", .interrupt = &flag, .time_limit = INFINITY),
        BH_ERROR_INTERRUPTED, "interrupted");
    flag = 0;
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_endless_loop_stops_and_changes_nothing),
        cmocka_unit_test(an_interrupted_reload_is_tried_again),
        cmocka_unit_test(a_flag_that_is_set_stops_even_a_quick_script),
        cmocka_unit_test(opening_can_be_interrupted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

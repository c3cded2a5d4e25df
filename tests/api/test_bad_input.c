/* Bad input gets a message that names the cause, and changes nothing. */
#include <stdio.h>

#include "support/rig.h"

#define BATCH(...) (&(bh_batch){.size = sizeof(bh_batch), __VA_ARGS__})
#define TOKENS(...) (&(bh_tokens){.size = sizeof(bh_tokens), __VA_ARGS__})

/* ---- Opening --------------------------------------------------------------------------------- */

#define assert_setting_refused(field, value, fragment)            \
    do {                                                          \
        bh_config config = CONFIG(.shards = 2);                   \
        config.field = (value);                                   \
        assert_open_refused(config, BH_ERROR_ARGUMENT, fragment); \
    } while (0)

TEST(a_run_needs_a_possible_length) {
    assert_setting_refused(samples, 0, "samples must be from 1 to 4294967295, not 0");
    assert_setting_refused(samples, -5, "not -5");
    assert_setting_refused(samples, BH_MAX_SAMPLES + 1, "not 4294967296");
    assert_setting_refused(epochs, 0, "epochs must be from 1");
    assert_setting_refused(epochs, INT64_MAX, "epochs must be from 1");
    assert_setting_refused(save, 1, "save is a share: it must be at least 0 and below 1, not 1");
    assert_setting_refused(save, -0.5, "not -0.5");
    assert_setting_refused(save, NAN, "not nan");
    assert_setting_refused(save, 0.9999, "less than one step");
    assert_setting_refused(step_size, -2, "step_size must be from 0 to the 100 samples, not -2");
    assert_setting_refused(step_size, 102, "not 102");
}

TEST(settings_out_of_range_are_refused) {
    assert_setting_refused(step_size, 7, "a multiple of their number, 2, and 7 is not");
    assert_setting_refused(shards, 0, "shards must be at least 1, not 0");
    assert_setting_refused(shard, 2, "shard must be from 0 to 1, not 2");
    assert_setting_refused(shard, -1, "not -1");
    assert_setting_refused(score_decay, 1, "score_decay must be at least 0 and below 1, not 1");
    assert_setting_refused(score_decay, NAN, "not nan");
    assert_setting_refused(threads, 0, "threads must be from 1 to 64, not 0");
    assert_setting_refused(threads, 65, "not 65");
    assert_setting_refused(time_limit, -1, "time_limit must be a number of seconds");
    assert_setting_refused(memory_limit, -1, "memory_limit must be a number of bytes");
    assert_setting_refused(signal_count, 17, "signal_count must be from 0 to 16, not 17");
    assert_setting_refused(signal_count, 1, "a signal needs a name");
    const char *const twice[] = {"margin", "margin"};
    assert_open_refused(CONFIG(.signals = twice, .signal_count = 2), BH_ERROR_ARGUMENT,
                        "signal 'margin' is declared twice");
}

TEST(an_unknown_policy_gets_a_suggestion) {
    assert_setting_refused(policy, "infobach", "policy 'infobach': did you mean 'infobatch'?");
    assert_setting_refused(policy, "SeTa", "did you mean 'seta'?");
    assert_setting_refused(policy, "xyzzy", "give the path of a .lua file, or one of ");
}

TEST(a_policy_file_must_be_readable) {
    assert_open_refused(CONFIG(.policy = "absent.lua"), BH_ERROR_FILE, "absent.lua");
    assert_open_refused(CONFIG(.policy = BH_SOURCE_DIR "/policies"), BH_ERROR_FILE, "/policies");
}

TEST(opening_needs_a_config_and_a_place_but_no_error_struct) {
    bh_pruner *pruner = NULL;
    bh_error error;
    const bh_config config = CONFIG(.samples = 1);
    assert_true(bh_pruner_open(&config, NULL, &error) == BH_ERROR_ARGUMENT);
    assert_true(bh_pruner_open(NULL, &pruner, &error) == BH_ERROR_ARGUMENT);
    assert_contains(error.message, "the bh_config is NULL");
    assert_true(bh_pruner_open(NULL, &pruner, NULL) == BH_ERROR_ARGUMENT);
    bh_pruner_close(pruner);
}

/* ---- Calls out of order ---------------------------------------------------------------------- */

static void assert_no_plan_to_work_on(rig *run, const char *why) {
    const bh_batch *empty = BATCH(.count = 0);
    assert_refused(run, bh_pruner_read(run->pruner, 0, 0, NULL, NULL), BH_ERROR_ORDER, why);
    assert_refused(run, bh_pruner_advance(run->pruner, 1), BH_ERROR_ORDER, why);
    assert_refused(run, bh_pruner_observe(run->pruner, empty, NULL), BH_ERROR_ORDER, why);
    assert_refused(run, bh_pruner_observe_tokens(run->pruner, empty, TOKENS(.length = 1)),
                   BH_ERROR_ORDER, why);
}

TEST(steps_need_a_current_plan) {
    rig *run = rig_open(.epochs = 1);
    assert_no_plan_to_work_on(run, "before the first plan");
    assert_true(rig_epoch(run, loss_is_id));
    assert_false(rig_plan(run));
    assert_no_plan_to_work_on(run, "the run is done");
    assert_refused(run, bh_pruner_score(run->pruner, BATCH(.count = 0)), BH_ERROR_ORDER,
                   "the run is done");
    rig_close(run);
}

/* ---- Mistakes in mid-run --------------------------------------------------------------------- */

/* Its plans depend on all that a failed call might disturb. It never selects sample 0, and runs
 * the fault while the host has the column `fault` set. */
#define SENSITIVE(fault)                                                                    \
    "local policy = {}\n"                                                                   \
    "function policy.plan(ctx)\n"                                                           \
    "  local state = ctx.state\n"                                                           \
    "  state.total = (state.total or 0) + ctx.score:fill(1) + ctx.visits + math.random()\n" \
    "  local plan = ctx:keep(ctx.id:gt(0)):limit(70):weigh(state.total)\n"                  \
    "  if ctx.columns.fault and ctx.columns.fault[0] == 1 then\n"                           \
    "    " fault "\n"                                                                       \
    "  end\n"                                                                               \
    "  return plan\n"                                                                       \
    "end\n"                                                                                 \
    "return policy"

typedef void (*mistake_fn)(rig *run, const char *message);

/* Two runs must stay in step, though the host of one makes the mistake in every epoch. */
static void check_harmless(const char *source, mistake_fn mistake, const char *message) {
    const bh_config config = CONFIG(.epochs = 3, .save = 0.1, .policy_source = source);
    rig *calm = rig_open_config(config);
    rig *upset = rig_open_config(config);
    while (rig_epoch(calm, loss_is_noisy)) {
        assert_true(rig_plan(upset));
        assert_int_equal(upset->plan.digest, calm->plan.digest);
        mistake(upset, message);
        rig_train(upset, loss_is_noisy);
        assert_int_equal(rig_stats(upset).spent, rig_stats(calm).spent);
    }
    assert_false(rig_plan(upset));
    assert_int_equal(calm->plan.epoch, 4);
    rig_close(calm);
    rig_close(upset);
}

#define REFUSED(call, fragment) assert_refused(run, call, BH_ERROR_ARGUMENT, fragment)
#define OBSERVE(...) bh_pruner_observe(run->pruner, BATCH(__VA_ARGS__), NULL)

/* Each batch starts with a good entry, whose huge loss must not be stored either. */
static void report_badly(rig *run, const char *message) {
    (void)message;
    int64_t ids[] = {run->ids[0], 100};
    const float losses[] = {1e6F, 1e6F};
    const bh_batch *pair = BATCH(.count = 2, .ids = ids, .losses = losses);
    REFUSED(bh_pruner_observe(run->pruner, pair, NULL),
            "id 100 (entry 1 of the batch) is out of range: ids go from 0 to 99");
    ids[1] = -1;
    REFUSED(bh_pruner_score(run->pruner, pair), "id -1 (entry 1 of the batch) is out of range");
    ids[1] = 0;
    REFUSED(bh_pruner_observe(run->pruner, pair, NULL), "id 0 (entry 1 of the batch) is not in");
    REFUSED(bh_pruner_observe_tokens(run->pruner, pair, TOKENS(.length = 1)), "or validation");

    REFUSED(OBSERVE(.count = -1), "a batch cannot have -1 samples");
    REFUSED(OBSERVE(.count = 1, .losses = losses), "the batch's ids are NULL");
    REFUSED(OBSERVE(.count = 1, .ids = ids), "the batch's losses are NULL");
    REFUSED(OBSERVE(.count = 1, .ids = ids, .losses = losses, .dtype = BH_INT32), "not dtype 5");
    REFUSED(OBSERVE(.count = 1, .ids = ids, .losses = losses, .signals = (const void *[]){losses}),
            "the batch has signals, but none was declared");
    assert_refused(run, OBSERVE(.count = 1, .ids = ids, .losses = losses, .epoch = 9),
                   BH_ERROR_ORDER, "the batch is from epoch 9, but the current epoch is ");

    ids[1] = run->ids[1];
    const struct {
        bh_tokens *tokens;
        const char *message;
    } layouts[] = {
        {TOKENS(.length = -1), "a batch cannot have a length of -1"},
        {TOKENS(.length = INT64_MAX), "a batch cannot have a length of 9223372036854775807"},
        {TOKENS(.length = 2, .offsets = (const int64_t[]){-1, 1, 2}), "offset 0 is -1"},
        {TOKENS(.length = 2, .offsets = (const int64_t[]){0, 2, 1}), "offset 2 is 1"},
        {TOKENS(.length = 2, .offsets = (const int64_t[]){0, 1, 3}), "within the length of 2"},
        {NULL, "the bh_tokens is NULL"},
    };
    for (size_t i = 0; i < LENGTH(layouts); i++)
        REFUSED(bh_pruner_observe_tokens(run->pruner, pair, layouts[i].tokens), layouts[i].message);
}

TEST(a_bad_batch_is_refused_whole) {
    check_harmless(SENSITIVE(""), report_badly, NULL);
}

static void step_badly(rig *run, const char *message) {
    (void)message;
    bh_pruner *pruner = run->pruner;
    int64_t ids[1];
    float scores[1];
    assert_refused(run, bh_pruner_plan(pruner, NULL), BH_ERROR_ORDER, "the cursor has not moved");
    REFUSED(bh_pruner_advance(pruner, -1), "the cursor only moves forward");
    REFUSED(bh_pruner_advance(pruner, 71), "cannot advance by 71 samples");
    REFUSED(bh_pruner_advance(pruner, INT64_MAX), "advance once per step");
    REFUSED(bh_pruner_read(pruner, 70, 1, ids, NULL), "cannot read 1 positions from 70");
    REFUSED(bh_pruner_read(pruner, -1, 1, ids, NULL), "from -1");
    REFUSED(bh_pruner_read(pruner, 0, -1, ids, NULL), "cannot read -1 positions");
    REFUSED(bh_pruner_read(pruner, INT64_MAX, INT64_MAX, ids, NULL), "this shard's part");
    REFUSED(bh_pruner_scores(pruner, 100, 1, scores), "from id 100: there are 100 samples");
    REFUSED(bh_pruner_scores(pruner, 0, 1, NULL), "the buffer for the scores is NULL");
}

TEST(a_bad_step_changes_nothing) {
    check_harmless(SENSITIVE(""), step_badly, NULL);
}

static void attach_badly(rig *run, const char *message) {
    (void)message;
    bh_pruner *pruner = run->pruner;
    int64_t values[100] = {1};
    REFUSED(bh_pruner_attach(pruner, "fault", values, BH_INT64, 99),
            "column 'fault' has 99 values, but there are 100 samples");
    REFUSED(bh_pruner_attach(pruner, "fault", NULL, BH_INT64, 100), "are NULL");
    REFUSED(bh_pruner_attach(pruner, "fault", values, (bh_dtype)7, 100), "unknown dtype 7");
    REFUSED(bh_pruner_attach(pruner, "", values, BH_INT64, 100), "a column needs a name");
    REFUSED(bh_pruner_attach(pruner, NULL, values, BH_INT64, 100), "a column needs a name");
    values[42] = (INT64_C(1) << 53) + 1;
    REFUSED(bh_pruner_attach(pruner, "fault", values, BH_INT64, 100),
            "9007199254740993 for sample 42, which is beyond 2^53");
}

TEST(a_bad_column_is_not_attached) {
    check_harmless(SENSITIVE("error('attached')"), attach_badly, NULL);
}

TEST(there_is_a_limit_to_attached_columns) {
    rig *run = rig_open(.samples = 1);
    bh_status status = BH_OK;
    for (int i = 0; i < 1000 && status == BH_OK; i++) {
        char name[16];
        snprintf(name, sizeof name, "c%d", i);
        status = bh_pruner_attach(run->pruner, name, &i, BH_INT32, 1);
    }
    REFUSED(status, "the limit is ");
    assert_ok(run, bh_pruner_attach(run->pruner, "c0", &(float){1}, BH_FLOAT32, 1));
    rig_close(run);
}

static void set_fault(rig *run, bool on) {
    const uint8_t flags[100] = {on};
    assert_ok(run, bh_pruner_attach(run->pruner, "fault", flags, BH_UINT8, 100));
}

/* The epoch must stay open, with the loss that it has had so far. */
static void plan_badly(rig *run, const char *message) {
    rig_advance(run, 1);
    const bh_stats before = rig_stats(run);
    const float score = rig_score_of(run, run->ids[0]);
    rig_observe(run, run->ids[0], loss_is_noisy(run->ids[0], run->plan.epoch));
    set_fault(run, true);
    assert_plan_fails(run, message);
    const int64_t bytes = rig_stats(run).memory_bytes;
    assert_plan_fails(run, message);
    set_fault(run, false);
    assert_int_equal(rig_stats(run).memory_bytes, bytes);
    assert_int_equal(rig_stats(run).epoch, before.epoch);
    assert_int_equal(rig_stats(run).cursor, 1);
    assert_same(rig_score_of(run, run->ids[0]), score);
}

TEST(a_failed_plan_changes_nothing) {
    const struct {
        const char *source, *message;
    } cases[] = {
        {SENSITIVE("error('no luck')"), "test.lua:7: no luck"},
        {SENSITIVE("return"), "test.lua:2: plan() returned no plan"},
        {SENSITIVE("return 5"), "plan() returned 5: it must return a plan"},
        {SENSITIVE("return ctx.seen"), "plan() returned a mask: return ctx:keep(mask)"},
        {SENSITIVE("plan:limit(0)"), "test.lua:7: plan() returned an empty plan"},
        {SENSITIVE("plan:weigh(0)"), "test.lua:7: weights must be finite and positive"},
        {SENSITIVE("return ctx:all():weigh(5 - ctx.id)"), "but that of sample 5 is 0"},
        {SENSITIVE("return ctx:all():weigh(1 / ctx.id)"), "but that of sample 0 is inf"},
        {SENSITIVE("return ctx:all():weigh(ctx.score)"), "that of sample 0 is missing (NaN)"},
        {SENSITIVE("plan:weigh(1e39)"), "is 1e+39"},
        {SENSITIVE("plan:weigh(1e-50)"), "is 1e-50"},
        {SENSITIVE("state.hook = print"), "ctx.state.hook is a function, which cannot last"},
    };
    for (size_t i = 0; i < LENGTH(cases); i++)
        check_harmless(cases[i].source, plan_badly, cases[i].message);
}

TEST(normalising_does_not_hide_negative_weights) {
    rig *run =
        rig_open(.normalize_weights = true, .policy_source = PLAN("return ctx:all():weigh(-2)"));
    assert_plan_fails(run, "that of sample 0 is -2");
    rig_close(run);
}

TEST(a_cut_does_not_hide_a_bad_weight) {
    rig *run = rig_open(.epochs = 1, .save = 0.99,
                        .policy_source = PLAN("return ctx:all():weigh(ctx.id)"));
    assert_plan_fails(run, "that of sample 0 is 0");
    rig_close(run);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_run_needs_a_possible_length),
        cmocka_unit_test(settings_out_of_range_are_refused),
        cmocka_unit_test(an_unknown_policy_gets_a_suggestion),
        cmocka_unit_test(a_policy_file_must_be_readable),
        cmocka_unit_test(opening_needs_a_config_and_a_place_but_no_error_struct),
        cmocka_unit_test(steps_need_a_current_plan),
        cmocka_unit_test(a_bad_batch_is_refused_whole),
        cmocka_unit_test(a_bad_step_changes_nothing),
        cmocka_unit_test(a_bad_column_is_not_attached),
        cmocka_unit_test(there_is_a_limit_to_attached_columns),
        cmocka_unit_test(a_failed_plan_changes_nothing),
        cmocka_unit_test(normalising_does_not_hide_negative_weights),
        cmocka_unit_test(a_cut_does_not_hide_a_bad_weight),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

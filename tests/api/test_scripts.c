/* Loading a script, its parameters, and where its errors and warnings point. */
#include <stdio.h>
#include <string.h>

#include "support/rig.h"

typedef struct mistake {
    const char *text;
    const char *message;
} mistake;

/* ---- Loading --------------------------------------------------------------------------------- */

#define DECLARE(params) "return { params = { " params " }, plan = function() end }"

TEST(a_script_that_is_no_policy_is_refused_at_once) {
    const mistake cases[] = {
        {"local policy = {}\n\nfunction policy.plan(ctx) x = = 1 end", "test.lua:3: unexpected"},
        {"local x\nreturn x.y", "test.lua:2: attempt to index local 'x'"},
        {"\n\nerror('not today')", "test.lua:3: not today"},
        {"", "test.lua: the script returned nil: end it with 'return policy'"},
        {"return function() end", "the script returned a function"},
        {"return {}", "test.lua: the policy needs a 'function policy.plan(ctx, p)'"},
        {"local t = {} function t:plan(ctx, p) end return t",
         "declare plan with a dot, not a colon"},
        {"return { plan = print, migrate = 1 }", "policy.migrate must be a function, not 1"},
        {"return { plan = print, params = 1 }", "policy.params must be a table, not 1"},
        {"\033LJ\002", "bytecode is refused"},
        {"#!lua\n\033LJ\002", "test.lua"},
        {"\xff\xfe", "the file is UTF-16: save it as UTF-8"},
        {"io.open('x')", "test.lua:1: attempt to index global 'io' (a nil value)"},
        {DECLARE("ratio = 0.5"), "declare parameter 'ratio' as name = { default"},
        {DECLARE("ratio = { defualt = 1 }"), "cannot have 'defualt': did you mean 'default'?"},
        {DECLARE("ratio = { min = 'a' }"), "parameter 'ratio' needs a number as its min, not 'a'"},
        {DECLARE("ratio = { default = {} }"), "must be a number, a string or a boolean"},
        {DECLARE("mode = { default = 'a', max = 1 }"), "is a string, so it cannot have a min"},
        {DECLARE("ratio = { default = 2, max = 1 }"),
         "default of parameter 'ratio' must be at most"},
    };
    for (size_t i = 0; i < LENGTH(cases); i++)
        assert_open_refused(CONFIG(.policy_source = cases[i].text), BH_ERROR_POLICY,
                            cases[i].message);
}

TEST(a_script_may_come_from_any_editor_and_define_globals_at_its_top) {
    rig *run = rig_open(.policy_source = "\xef\xbb\xbf"
                                         "KEPT = 3\r\n" PLAN("return ctx:all():limit(KEPT)"));
    rig_plan(run);
    assert_int_equal(run->plan.kept, 3);
    rig_close(run);
}

/* ---- Parameters ------------------------------------------------------------------------------ */

static const char PARAMETERS[] =
    "return { params = { ratio = { default = 0.5, min = 0, max = 0.99 },"
    "                    count = { default = 3, min = 1, integer = true },"
    "                    mode = { default = 'fast', choices = { 'fast', 'slow' } },"
    "                    note = { default = '' }, verbose = { default = true }, cap = {} },"
    "  plan = function(ctx, p)"
    "    print(('[%.17g %d %s %s %s %s]'):format(p.ratio, p.count, p.mode, p.note, p.verbose, "
    "p.cap))"
    "    return ctx:all() end }";

TEST(parameters_reach_the_script_exactly) {
    const struct {
        const char *json, *seen;
    } cases[] = {
        {NULL, "[0.5 3 fast  true nil]"},
        {"", "[0.5 3 fast  true nil]"},
        {" {\"ratio\": null, \"cap\": null}\n", "[0.5 3 fast  true nil]"},
        {"{\"ratio\": 0.30000000000000004, \"count\": 1e3}", "[0.30000000000000004 1000 fast"},
        {"{\"ratio\": 0, \"count\": 1, \"mode\": \"slow\"}", "[0 1 slow"},
        {"{\"note\": \"\\u00e9\", \"verbose\": false, \"cap\": -2}", "fast \xc3\xa9 false -2]"},
    };
    for (size_t i = 0; i < LENGTH(cases); i++) {
        rig *run = rig_open(.policy_source = PARAMETERS, .params = cases[i].json);
        rig_plan(run);
        assert_contains(run->warnings, cases[i].seen);
        rig_close(run);
    }
}

TEST(a_wrong_parameter_is_refused_and_never_clamped) {
    const mistake cases[] = {
        {"{\"ration\": 0.5}", "test.lua: unknown parameter 'ration': did you mean 'ratio'?"},
        {"{\"xyzzy\": 1}", "(the policy has cap, count, mode, note, ratio, verbose)"},
        {"{\"ratio\": 1}", "parameter 'ratio' must be from 0 to 0.99, not 1"},
        {"{\"ratio\": -0.1}", "not -0.1"},
        {"{\"ratio\": 0.9900000000000001}", "from 0 to 0.99, not 0.9900000000000001"},
        {"{\"ratio\": \"0.5\"}", "parameter 'ratio' must be a number, not '0.5'"},
        {"{\"ratio\": NaN}", "must be a number, not nan"},
        {"{\"ratio\": [1]}", "must be a number, not a table"},
        {"{\"cap\": 1e999}", "must be a number, not inf"},
        {"{\"count\": 2.5}", "parameter 'count' must be a whole number, not 2.5"},
        {"{\"count\": 0}", "must be at least 1, not 0"},
        {"{\"mode\": \"Fast\"}", "parameter 'mode' must be fast or slow, not 'Fast'"},
        {"{\"verbose\": 1}", "must be true or false, not 1"},
        {"{\"note\": 1}", "must be a string, not 1"},
        {"{ratio: 0.5}", "the parameters are not valid JSON"},
        {"{\"ratio\": 0.5} x", "the parameters are not valid JSON"},
        {"[0.5]", "the parameters must be a JSON object"},
    };
    for (size_t i = 0; i < LENGTH(cases); i++)
        assert_open_refused(CONFIG(.policy_source = PARAMETERS, .params = cases[i].text),
                            BH_ERROR_ARGUMENT, cases[i].message);
    assert_open_refused(CONFIG(.params = "{\"ratio\": 0.5}"), BH_ERROR_ARGUMENT,
                        "full: unknown parameter 'ratio' (the policy has none)");
}

/* ---- Errors while planning ------------------------------------------------------------------- */

/* Each text becomes line 4 of a policy. */
static void check_failures(const mistake *cases, size_t count) {
    for (size_t i = 0; i < count; i++) {
        char source[512];
        snprintf(source, sizeof source,
                 "local policy = { params = { ratio = {} } }\n"
                 "function policy.plan(ctx, p)\n"
                 "  local plan, score = ctx:all(), ctx.score\n"
                 "  do %s end\n"
                 "  return plan\n"
                 "end\n"
                 "return policy",
                 cases[i].text);
        rig *run = rig_open(.policy_source = source);
        assert_plan_fails(run, cases[i].message);
        rig_close(run);
    }
}

TEST(an_error_has_its_file_and_line) {
    const mistake cases[] = {
        {"local x = p.ratio + 1", "test.lua:4: attempt to perform arithmetic on field 'ratio'"},
        {"local x = p.ration", "test.lua:4: policy.params does not declare 'ration': did you"},
        {"local x = scroe", "test.lua:4: there is no variable 'scroe'"},
        {"local x = score[100]", "test.lua:4: 100 is not a sample's id"},
        {"local x = score + nil", "test.lua:4: arithmetic needs"},
        {"score:top(-1)", "test.lua:4: top() needs"},
        {"local x = score > 1", "userdata (compare a column with lt, le, gt or ge"},
        {"local x = math.sqrt(score)", "userdata) (a column has methods of its own"},
        {"assert(false)", "test.lua:4: assertion failed!"},
        {"error('bare', 0)", "test.lua:4: bare"},
        {"error('100%s')", "test.lua:4: 100%s"},
        {"error({})", "test.lua:4: error() was called without a message"},
        {"error(select(2, pcall(function()\n error('again') end)))", "test.lua:5: again"},
        {"pairs(nil)", "test.lua:4: pairs() needs a table"},
        {"local x = ('%d'):format('a')", "test.lua:4: bad argument #"},
        {"ctx:column(function(id)\n return id + nil end)", "test.lua:5: attempt to perform"},
        {"table.sort({ 1, 2 }, function()\n error('deep') end)", "test.lua:5: deep"},
        {"table.sort({ 1, 2 }, function()\n score:top(-1) end)", "test.lua:5: top() needs"},
    };
    check_failures(cases, LENGTH(cases));
}

TEST(so_has_an_error_in_a_tail_call) {
    const mistake cases[] = {
        {"return plan:thin(ctx.seen, 2)", "test.lua:4: thin() needs"},
        {"return ctx:keep(score)", "test.lua:4: keep() needs a mask"},
        {"return ctx.all()", "test.lua:4: call all with a colon"},
        {"return plan\n:limit(5)\n:weigh()", "test.lua:6: weigh() needs"},
        {"return error('gave up')", "test.lua:4: gave up"},
        {"local function f()\n return score:top(-1) end\n f()", "test.lua:6: top() needs"},
    };
    check_failures(cases, LENGTH(cases));
}

TEST(an_empty_plan_is_put_down_to_missing_scores_while_there_are_none) {
    rig *run = rig_open(.policy_source = PLAN("return ctx:keep(ctx.score:lt(0))"));
    assert_plan_fails(run, "an empty plan: no sample has a score yet");
    rig_score_all(run, loss_is_id);
    assert_plan_fails(run, "an empty plan: plan:at_least(1)");
    rig_close(run);
}

TEST(the_state_refuses_what_cannot_last) {
    const mistake cases[] = {
        {"ctx.state.plan = plan", "test.lua:2: ctx.state.plan is a plan, which cannot last"},
        {"ctx.state.a = { 1, { b = print } }", "ctx.state.a[2].b is a function"},
        {"ctx.state.ctx = ctx", "ctx.state.ctx is a table with a metatable"},
        {"ctx.state[score] = 1", "as a key has no fixed order"},
        {"ctx.state = score", "ctx.state must be a table, not a column"},
        {"ctx.state = nil", "ctx.state must be a table, not nil"},
        {"for _ = 1, 100 do ctx.state = { ctx.state } end", "is nested over 100 deep"},
    };
    check_failures(cases, LENGTH(cases));
}

TEST(the_log_of_a_plan_is_bounded) {
    check_failures(&(mistake){"ctx:log('x', ('x'):rep(2 ^ 18))", "a plan may log 262144 bytes"}, 1);
}

TEST(a_long_name_is_kept_and_a_long_message_cut) {
    char name[200] = "";
    memset(name, 'n', sizeof name - 1);
    rig *run = rig_open(.policy = name, .policy_source = PLAN("error(('x'):rep(5000))"));
    assert_plan_fails(run, name);
    assert_plan_fails(run, "nnn:1: xxx");
    rig_close(run);
}

/* ---- Warnings -------------------------------------------------------------------------------- */

TEST(print_goes_to_the_host_with_its_line) {
    rig *run =
        rig_open(.policy_source = PLAN("\nprint('50%', nil, {}, ctx.seen) return ctx:all()"));
    rig_plan(run);
    assert_string_equal(run->warnings, "test.lua:2: 50%\tnil\ttable\tmask of 0\n");
    rig_close(run);
}

TEST(a_counter_outside_the_state_is_warned_of) {
    const struct {
        const char *top, *body, *name;
    } cases[] = {
        {"local calls = 0", "calls = calls + 1", "changed 'calls', but the script starts afresh"},
        {"local past = {}", "past[#past + 1] = 1", "changed 'past'"},
        {"local a = { b = { n = 0 } }", "a.b.n = 1", "changed 'a.b'"},
        {"local n = 0 local function count() n = n + 1 end", "count()", "changed 'n'"},
        {"", "policy.n = (policy.n or 0) + 1", "changed 'policy'"},
        {"local fixed = { 1, 0 / 0, math } fixed.self = fixed", "ctx.state.n = fixed[1]", NULL},
    };
    for (size_t i = 0; i < LENGTH(cases); i++) {
        char source[256];
        snprintf(source, sizeof source,
                 "local policy = {} %s function policy.plan(ctx) %s return ctx:all() end "
                 "return policy",
                 cases[i].top, cases[i].body);
        rig *run = rig_open(.policy_source = source);
        rig_plan(run);
        assert_int_equal(run->warning_count, cases[i].name != NULL);
        assert_contains(run->warnings, cases[i].name ? cases[i].name : "");
        rig_close(run);
    }
}

TEST(a_misspelt_hook_is_not_ignored) {
    assert_open_refused(CONFIG(.policy_source = "return { parms = {}, plan = print }"),
                        BH_ERROR_POLICY, "a field 'parms': did you mean 'params'?");
    assert_open_refused(CONFIG(.policy_source = "return { migrat = print, plan = print }"),
                        BH_ERROR_POLICY, "a field 'migrat': did you mean 'migrate'?");
    rig_close(rig_open(.policy_source = "return { pairs = {}, rate = print, plan = print }"));
}

TEST(a_host_need_not_listen_to_warnings) {
    const bh_config config = CONFIG(.policy_source = PLAN("print('unheard') return ctx:all()"));
    bh_pruner *pruner = NULL;
    assert_int_equal(bh_pruner_open(&config, &pruner, NULL), BH_OK);
    assert_int_equal(bh_pruner_plan(pruner, NULL), BH_OK);
    bh_pruner_close(pruner);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_script_that_is_no_policy_is_refused_at_once),
        cmocka_unit_test(a_script_may_come_from_any_editor_and_define_globals_at_its_top),
        cmocka_unit_test(parameters_reach_the_script_exactly),
        cmocka_unit_test(a_wrong_parameter_is_refused_and_never_clamped),
        cmocka_unit_test(an_error_has_its_file_and_line),
        cmocka_unit_test(so_has_an_error_in_a_tail_call),
        cmocka_unit_test(an_empty_plan_is_put_down_to_missing_scores_while_there_are_none),
        cmocka_unit_test(the_state_refuses_what_cannot_last),
        cmocka_unit_test(the_log_of_a_plan_is_bounded),
        cmocka_unit_test(a_long_name_is_kept_and_a_long_message_cut),
        cmocka_unit_test(print_goes_to_the_host_with_its_line),
        cmocka_unit_test(a_counter_outside_the_state_is_warned_of),
        cmocka_unit_test(a_misspelt_hook_is_not_ignored),
        cmocka_unit_test(a_host_need_not_listen_to_warnings),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

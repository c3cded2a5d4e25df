/* Listing policies and their parameters. */
#include <string.h>

#include "support/rig.h"

static bh_policy_info *describe(const char *policy) {
    bh_policy_info *info = NULL;
    bh_error error;
    if (bh_policy_describe(policy, &info, &error) != BH_OK)
        check_failed(__FILE__, __LINE__, "%s", error.message);
    return info;
}

static const char *or_none(const char *text) {
    return text ? text : "(none)";
}

TEST(built_in_policies_are_in_order_and_explain_themselves) {
    int64_t count = 0;
    for (const char *name, *last = ""; (name = bh_policy_builtin(count)); last = name, count++) {
        assert_true(strcmp(last, name) < 0);
        bh_policy_info *info = describe(name);
        assert_string_not_equal(info->help, "");
        for (int64_t i = 0; i < info->param_count; i++) {
            assert_string_not_equal(info->params[i]->help, "");
            assert_true(i == 0 || strcmp(info->params[i - 1]->name, info->params[i]->name) < 0);
        }
        bh_policy_info_free(info);
    }
    assert_true(count >= 6);
    assert_null(bh_policy_builtin(-1));
    assert_null(bh_policy_builtin(INT64_MAX));
}

TEST(a_policy_of_any_kind_is_described_with_its_hook) {
    const char *const cases[][2] = {
        {"seta", "plan"},
        {"temperature", "weights"},
        {"layerwise", "prune"},
        {BH_SOURCE_DIR "/policies/sparsity/magnitude.lua", "prune"},
    };
    for (size_t i = 0; i < LENGTH(cases); i++) {
        bh_policy_info *info = describe(cases[i][0]);
        assert_string_equal(info->hook, cases[i][1]);
        assert_true(info->param_count > 0);
        bh_policy_info_free(info);
    }
}

TEST(a_parameter_has_its_type_default_and_range) {
    const struct {
        const char *policy;
        int index;
        const char *name, *type, *fallback, *allowed;
    } cases[] = {
        {"infobatch", 0, "delta", "number", "0.875", "0 to 1"},
        {"infobatch", 1, "ratio", "number", "0.5", "0 to 0.99"},
        {"repb", 0, "batch", "integer", "128", "at least 32"},
        {"repb", 1, "max_weight", "number", "(none)", "at least 1"},
        {BH_SOURCE_DIR "/policies/static.lua", 0, "pick", "string", "random", "random or first"},
    };
    for (size_t i = 0; i < LENGTH(cases); i++) {
        bh_policy_info *info = describe(cases[i].policy);
        assert_true(cases[i].index < info->param_count);
        const bh_param_info *param = info->params[cases[i].index];
        assert_int_equal(param->size, sizeof *param);
        assert_string_equal(param->name, cases[i].name);
        assert_string_equal(param->type, cases[i].type);
        assert_string_equal(or_none(param->fallback), cases[i].fallback);
        assert_string_equal(or_none(param->allowed), cases[i].allowed);
        bh_policy_info_free(info);
    }
}

TEST(limits_choices_and_source_come_ready_to_use) {
    bh_policy_info *info = describe("static");
    const bh_param_info *pick = info->params[0];
    const bh_param_info *ratio = info->params[1];
    assert_int_equal(pick->choice_count, 2);
    assert_string_equal(pick->choices[0], "random");
    assert_string_equal(pick->choices[1], "first");
    assert_same(pick->min, -INFINITY);
    assert_same(pick->max, INFINITY);
    assert_int_equal(ratio->choice_count, 0);
    assert_same(ratio->min, 0);
    assert_same(ratio->max, 0.999);
    assert_contains(info->source, "function policy.plan(ctx, p)");
    bh_policy_info_free(info);
}

TEST(a_policy_may_have_no_parameters) {
    bh_policy_info *info = describe("full");
    assert_int_equal(info->size, sizeof *info);
    assert_int_equal(info->param_count, 0);
    bh_policy_info_free(info);
}

TEST(a_failure_gives_no_description) {
    const struct {
        const char *policy;
        bh_status status;
        const char *message;
    } cases[] = {
        {"ful", BH_ERROR_ARGUMENT, "did you mean 'full'?"},
        {NULL, BH_ERROR_ARGUMENT, "no policy was given"},
        {"absent.lua", BH_ERROR_FILE, "absent.lua"},
        {BH_SOURCE_DIR "/LICENSE", BH_ERROR_POLICY, BH_SOURCE_DIR "/LICENSE:1: "},
    };
    for (size_t i = 0; i < LENGTH(cases); i++) {
        bh_policy_info *info = &(bh_policy_info){0};
        bh_error error;
        assert_true(bh_policy_describe(cases[i].policy, &info, &error) == cases[i].status);
        assert_contains(error.message, cases[i].message);
        assert_null(info);
        bh_policy_info_free(info);
    }
    assert_true(bh_policy_describe("full", NULL, NULL) == BH_ERROR_ARGUMENT);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(built_in_policies_are_in_order_and_explain_themselves),
        cmocka_unit_test(a_policy_of_any_kind_is_described_with_its_hook),
        cmocka_unit_test(a_parameter_has_its_type_default_and_range),
        cmocka_unit_test(limits_choices_and_source_come_ready_to_use),
        cmocka_unit_test(a_policy_may_have_no_parameters),
        cmocka_unit_test(a_failure_gives_no_description),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

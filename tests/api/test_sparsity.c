/* A weight pruner's rounds: what goes, what stays, and what is refused. */
#include <fenv.h>
#include <stdlib.h>
#include <string.h>

#include "support/net.h"

static const bh_weight_mask *mask_of(const net *model) {
    return bh_sparsity_mask(model->sparsity);
}

static bool remains(const net *model, int tensor, size_t index) {
    return mask_has(mask_of(model), model->tensors[tensor].name, index);
}

static void prune(net *model) {
    net_ok(model, bh_sparsity_prune(model->sparsity));
}

typedef struct weight {
    int tensor;
    size_t index;
    double value;
    bool remains;
} weight;

static void list_weights(const net *model, weight *weights) {
    for (int tensor = 0; tensor < NET_CHOSEN; tensor++)
        for (size_t i = 0; i < net_count(model, tensor); i++)
            *weights++ =
                (weight){tensor, i, net_value(model, tensor, i), remains(model, tensor, i)};
}

/* That the round kept the largest of `count` weights, and zeroed the rest. Returns its cutoff. */
static double check_largest(const weight *before, const weight *after, size_t count) {
    double cutoff = 0;
    for (size_t i = 0; i < count; i++) {
        assert_true(before[i].remains || !after[i].remains);
        assert_same(after[i].value, after[i].remains ? before[i].value : 0);
        assert_true(after[i].remains || !signbit(after[i].value));
        if (after[i].remains || !before[i].remains)
            continue;
        const double gone = fabs(before[i].value);
        cutoff = fmax(cutoff, gone);
        for (size_t kept = 0; kept < count; kept++)
            if (after[kept].remains && fabs(after[kept].value) <= gone)
                assert_true(fabs(after[kept].value) == gone && kept < i);
    }
    return cutoff;
}

TEST(each_round_leaves_the_scheduled_count_of_the_largest) {
    const int64_t expected[] = {1748, 1388, 1103, 876, 696, 553, 439, 349, 277, 220};
    static weight before[NET_WEIGHTS];
    static weight after[NET_WEIGHTS];
    net *model = net_open(0);
    for (int64_t round = 1; round <= 10; round++) {
        net_train(model, (uint64_t)round); /* which brings pruned weights back, as momentum does */
        const double bias = net_value(model, BIAS, 3);
        list_weights(model, before);
        assert_int_equal(net_round(model, round).remaining, expected[round - 1]);
        prune(model);
        list_weights(model, after);
        const bh_round info = net_round(model, BH_CURRENT_ROUND);
        assert_int_equal(info.round, round);
        assert_int_equal(mask_remaining(mask_of(model), BH_ALL_TENSORS), expected[round - 1]);
        assert_same(info.share, (double)expected[round - 1] / NET_WEIGHTS);
        assert_same(info.cutoff, check_largest(before, after, NET_WEIGHTS));
        assert_same(net_value(model, BIAS, 3), bias);
    }
    net_refused(model, bh_sparsity_prune(model->sparsity), BH_DONE, NULL);
    net_close(model);
}

TEST(layerwise_keeps_the_same_share_of_each_tensor) {
    static weight before[NET_WEIGHTS];
    static weight after[NET_WEIGHTS];
    net *model = net_open(.policy = "layerwise");
    for (int64_t round = 1; round <= 10; round++) {
        net_train(model, (uint64_t)round);
        list_weights(model, before);
        prune(model);
        list_weights(model, after);
        size_t first = 0;
        for (int tensor = 0; tensor < NET_CHOSEN; first += net_count(model, tensor++)) {
            check_largest(before + first, after + first, net_count(model, tensor));
            assert_near((double)mask_remaining(mask_of(model), tensor),
                        net_round(model, round).share * (double)net_count(model, tensor), 1.5);
        }
    }
    assert_int_equal(model->warnings, 0);
    net_close(model);
}

TEST(halves_round_to_even_in_any_mode_of_the_host) {
    fesetround(FE_UPWARD);
    net *model = net_open(.final_share = 0.1875, .rounds = 1);
    fesetround(FE_TONEAREST);
    assert_int_equal(net_round(model, 1).remaining, 412); /* of 412.5 */
    net_close(model);
}

TEST(a_final_share_of_one_prunes_nothing) {
    net *model = net_open(.final_share = 1);
    const uint64_t values = net_values_digest(model);
    prune(model);
    assert_int_equal(net_values_digest(model), values);
    assert_same(net_round(model, 1).cutoff, NAN);
    net_close(model);
}

TEST(a_tensor_that_loses_all_its_weights_is_reported_once) {
    net *model = net_open(0);
    prune(model);
    assert_contains(model->warning, "round 1: tensor 'head.weight' has lost all its 45 weights");
    assert_contains(model->event, "\"round\":1,\"weights\":2200,\"remaining\":1748,");
    assert_contains(model->event,
                    "{\"name\":\"head.weight\",\"shape\":[9,5],\"weights\":45,\"remaining\":0}");
    prune(model);
    assert_int_equal(model->warnings, 1);
    net_close(model);
}

TEST(rewinding_restores_every_tensor_but_no_pruned_weight) {
    net *model = net_open(0);
    net *start = net_new(0);
    net_refused(model, bh_sparsity_rewind(model->sparsity), BH_ERROR_ORDER, "no snapshot");
    for (uint64_t snapshot = 0; snapshot < 2; snapshot++) {
        net_train(model, snapshot);
        net_train(start, snapshot);
        net_ok(model, bh_sparsity_snapshot(model->sparsity));
        net_train(model, 5);
        prune(model);
        net_ok(model, bh_sparsity_rewind(model->sparsity));
        for (int tensor = 0; tensor < NET_TENSORS; tensor++)
            for (size_t i = 0; i < net_count(model, tensor); i++)
                assert_same(net_value(model, tensor, i),
                            tensor >= NET_CHOSEN || remains(model, tensor, i)
                                ? net_value(start, tensor, i)
                                : 0);
    }
    bh_sparsity_stats stats = BH_SPARSITY_STATS_INIT;
    net_ok(model, bh_sparsity_measure(model->sparsity, &stats));
    assert_int_equal(stats.snapshot_bytes, 4 * 105 + 2 * 2050 + 2 * 45 + 4 * 50 + 8);
    net_close(start);
    net_close(model);
}

TEST(tensors_may_be_lent_late_and_move) {
    net *model = net_new(0);
    net *elsewhere = net_new(0);
    void *own = model->tensors[CONV].values;
    model->tensors[CONV].values = NULL;
    net_start(model)->tensors[CONV].values = own;
    net_refused(model, bh_sparsity_prune(model->sparsity), BH_ERROR_ORDER,
                "'conv.weight' have not");
    net_refused(model, bh_sparsity_apply(model->sparsity), BH_ERROR_ORDER, "not been lent");
    net_refused(model, bh_sparsity_snapshot(model->sparsity), BH_ERROR_ORDER, "not been lent");

    const uint64_t values = net_values_digest(model);
    for (int tensor = 0; tensor < NET_TENSORS; tensor++)
        net_ok(model, bh_sparsity_move(model->sparsity, &elsewhere->tensors[tensor]));
    prune(model);
    assert_int_equal(net_values_digest(model), values);
    assert_same(net_value(elsewhere, HEAD, 0), 0);

    bh_tensor other = elsewhere->tensors[HEAD];
    other.dtype = BH_BFLOAT16;
    net_refused(model, bh_sparsity_move(model->sparsity, &other), BH_ERROR_ARGUMENT,
                "another type");
    other = elsewhere->tensors[HEAD];
    other.values = elsewhere->tensors[DENSE].values;
    net_ok(model, bh_sparsity_move(model->sparsity, &other));
    net_refused(model, bh_sparsity_prune(model->sparsity), BH_ERROR_ARGUMENT, "share memory");
    net_close(elsewhere);
    net_close(model);
}

TEST(a_starting_mask_passes_over_the_rounds_that_it_has_met) {
    net *earlier = net_open(.policy = "layerwise", .final_share = 0.45, .rounds = 1);
    prune(earlier);
    net *model = net_open(0);
    net_ok(model, bh_sparsity_narrow(model->sparsity, mask_of(earlier)));
    assert_int_equal(net_mask_digest(model), net_mask_digest(earlier));
    assert_int_equal(net_round(model, BH_CURRENT_ROUND).round, 3);
    assert_int_equal(net_round(model, BH_CURRENT_ROUND).remaining, 990);
    net_ok(model, bh_sparsity_apply(model->sparsity));
    assert_int_equal(net_values_digest(model), net_values_digest(earlier));

    prune(model);
    const uint64_t pruned = net_mask_digest(model);
    net_ok(model, bh_sparsity_narrow(model->sparsity, mask_of(earlier)));
    assert_int_equal(net_mask_digest(model), pruned);
    assert_int_equal(net_round(model, BH_CURRENT_ROUND).remaining, 876);
    assert_true(net_round(model, 4).cutoff > 0);
    net_close(earlier);
    net_close(model);
}

static int64_t best_round(net *model, double tolerance) {
    bh_round info = BH_ROUND_INIT;
    net_ok(model, bh_sparsity_best(model->sparsity, tolerance, &info));
    return info.round;
}

TEST(the_sweep_names_the_sparsest_round_that_is_no_worse) {
    const double metrics[] = {0.75, 0.875, 0.5, 0.75, 0.625, INFINITY};
    for (int sign = -1; sign <= 1; sign += 2) {
        net *model = net_open(.lower_is_better = sign < 0);
        bh_round info = BH_ROUND_INIT;
        net_refused(model, bh_sparsity_best(model->sparsity, 0, &info), BH_ERROR_ORDER, "metric");
        for (size_t round = 0; round < LENGTH(metrics); round++) {
            net_ok(model,
                   bh_sparsity_record(model->sparsity, (int64_t)round, sign * metrics[round]));
            prune(model);
        }
        assert_int_equal(best_round(model, 0), 3);
        assert_int_equal(best_round(model, 0.125), 4);
        net_ok(model, bh_sparsity_record(model->sparsity, 3, sign * 0.25));
        assert_contains(model->event, "\"best_round\":1}");
        net_refused(model, bh_sparsity_record(model->sparsity, 7, 1), BH_ERROR_ARGUMENT, "0 to 6");
        net_refused(model, bh_sparsity_best(model->sparsity, NAN, &info), BH_ERROR_ARGUMENT,
                    "toler");
        net_close(model);
    }
}

/* ---- Attached columns ------------------------------------------------------------------------ */

static void attach(net *model, const net *scores, int count) {
    for (int tensor = 0; tensor < count; tensor++)
        net_ok(model, bh_sparsity_attach(model->sparsity, "saliency", &scores->tensors[tensor]));
}

TEST(attached_scores_decide_in_place_of_the_weights) {
    const char *const policies[] = {"magnitude", "layerwise"};
    for (size_t i = 0; i < LENGTH(policies); i++) {
        net *model = net_open(.policy = policies[i], .params = "{\"by\": \"saliency\"}");
        net *scores = net_open(.policy = policies[i]);
        net_train(scores, 9);
        attach(model, scores, 2);
        net_refused(model, bh_sparsity_prune(model->sparsity), BH_ERROR_ARGUMENT,
                    "column 'saliency' has no part for tensor 'head.weight'");
        attach(model, scores, NET_CHOSEN);
        prune(model);
        prune(scores);
        assert_int_equal(net_mask_digest(model), net_mask_digest(scores));
        net_refused(model, bh_sparsity_prune(model->sparsity), BH_ERROR_POLICY,
                    "no column 'saliency' is attached");
        net_refused(model, bh_sparsity_attach(model->sparsity, "x", &scores->tensors[BIAS]),
                    BH_ERROR_ARGUMENT, "no tensor 'fc.bias'");
        net_close(scores);
        net_close(model);
    }
}

/* ---- Bad input ------------------------------------------------------------------------------- */

static void set_nan(net *model, int tensor, size_t index) {
    const size_t width = tensor == CONV ? 4 : 2;
    memset((char *)model->tensors[tensor].values + index * width, 0xff, width);
}

TEST(a_nan_is_named_and_changes_nothing) {
    const char *const messages[] = {"weight 44 of tensor 'conv.weight'",
                                    "weight 44 of tensor 'fc.weight'",
                                    "weight 44 of tensor 'head.weight'"};
    for (int tensor = 0; tensor < NET_CHOSEN; tensor++) {
        net *model = net_open(0);
        net *broken = net_open(0);
        set_nan(broken, tensor, 44);
        const uint64_t values = net_values_digest(broken);
        net_refused(broken, bh_sparsity_prune(broken->sparsity), BH_ERROR_ARGUMENT,
                    messages[tensor]);
        assert_int_equal(net_values_digest(broken), values);
        assert_int_equal(mask_remaining(mask_of(broken), BH_ALL_TENSORS), NET_WEIGHTS);
        attach(model, broken, NET_CHOSEN);
        net_refused(model, bh_sparsity_prune(model->sparsity), BH_ERROR_ARGUMENT, messages[tensor]);
        net_close(broken);
        net_close(model);
    }
}

TEST(an_infinity_stays_and_a_pruned_nan_becomes_zero) {
    net *model = net_open(0);
    prune(model);
    set_nan(model, HEAD, 0);
    size_t kept = 0;
    while (!remains(model, CONV, kept))
        kept++;
    ((float *)model->tensors[CONV].values)[kept] = -INFINITY;
    prune(model);
    assert_same(net_value(model, HEAD, 0), 0);
    assert_same(net_value(model, CONV, kept), -INFINITY);
    net_close(model);
}

#define assert_open_refused(change, fragment)                                                 \
    do {                                                                                      \
        net *model = net_new(0);                                                              \
        net *owner = net_new(0);                                                              \
        bh_sparsity_config *config = &model->config;                                          \
        bh_tensor *head = &model->tensors[HEAD];                                              \
        void *values = head->values;                                                          \
        change;                                                                               \
        bh_error error;                                                                       \
        assert_true(bh_sparsity_open(config, &model->sparsity, &error) == BH_ERROR_ARGUMENT); \
        assert_null(model->sparsity);                                                         \
        assert_contains(error.message, fragment);                                             \
        *head = owner->tensors[HEAD];                                                         \
        head->values = values;                                                                \
        assert_int_equal(net_values_digest(model), net_values_digest(owner));                 \
        net_close(owner);                                                                     \
        net_close(model);                                                                     \
    } while (0)

static void include(bh_sparsity_config *config, const char *const *part) {
    config->include = part;
    config->include_count = 1;
}

TEST(bad_settings_are_named) {
    const double shares[] = {0, -0.5, 1.0001, NAN, INFINITY};
    for (size_t i = 0; i < LENGTH(shares); i++)
        assert_open_refused(config->final_share = shares[i], "above 0 and at most 1");
    assert_open_refused(config->rounds = 0, "rounds must be from 1 to 10000");
    assert_open_refused(config->threads = 0, "threads");
    assert_open_refused(config->time_limit = -1, "time_limit");
    assert_open_refused(config->policy = "magnitud", "did you mean 'magnitude'?");
    assert_open_refused(config->policy = "infobatch", "layerwise, magnitude");
    assert_open_refused(include(config, &(const char *){"lstm"}), "'lstm' matches nothing");
    assert_open_refused(include(config, &(const char *){"bias"}), "'fc.bias' is excluded");
    assert_open_refused(include(config, NULL), "include[0] is NULL");
    assert_open_refused(config->exclude = &(const char *){"."}, "nothing to prune");
}

TEST(bad_tensors_are_named) {
    const int64_t negative[] = {-9, -5};
    const int64_t vast[] = {INT64_C(1) << 32, INT64_C(1) << 32};
    assert_open_refused(config->tensor_count = 0, "1 to 1048576 tensors");
    assert_open_refused(head->name = "fc.weight", "two tensors have the name 'fc.weight'");
    assert_open_refused(head->name = NULL, "needs a name");
    assert_open_refused(head->dimensions = 17, "0 to 16 dimensions");
    assert_open_refused(head->shape = negative, "[-9, -5]");
    assert_open_refused(head->shape = vast, "2^40");
    assert_open_refused(head->dtype = BH_FLOAT64, "'head.weight' cannot be pruned");
    assert_open_refused(head->values = (char *)values + 1, "not aligned");
    assert_open_refused(head->values = (char *)model->tensors[DENSE].values + 4098,
                        "'fc.weight' and 'head.weight' share memory");
}

TEST(a_filter_chooses_by_part_of_the_name) {
    net *model = net_new(0);
    include(&model->config, &(const char *){"fc."});
    const double head = net_value(net_start(model), HEAD, 0);
    prune(model);
    assert_int_equal(net_round(model, 0).remaining, 2050);
    assert_same(net_value(model, HEAD, 0), head);
    net_close(model);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_round_leaves_the_scheduled_count_of_the_largest),
        cmocka_unit_test(layerwise_keeps_the_same_share_of_each_tensor),
        cmocka_unit_test(halves_round_to_even_in_any_mode_of_the_host),
        cmocka_unit_test(a_final_share_of_one_prunes_nothing),
        cmocka_unit_test(a_tensor_that_loses_all_its_weights_is_reported_once),
        cmocka_unit_test(rewinding_restores_every_tensor_but_no_pruned_weight),
        cmocka_unit_test(tensors_may_be_lent_late_and_move),
        cmocka_unit_test(a_starting_mask_passes_over_the_rounds_that_it_has_met),
        cmocka_unit_test(the_sweep_names_the_sparsest_round_that_is_no_worse),
        cmocka_unit_test(attached_scores_decide_in_place_of_the_weights),
        cmocka_unit_test(a_nan_is_named_and_changes_nothing),
        cmocka_unit_test(an_infinity_stays_and_a_pruned_nan_becomes_zero),
        cmocka_unit_test(bad_settings_are_named),
        cmocka_unit_test(bad_tensors_are_named),
        cmocka_unit_test(a_filter_chooses_by_part_of_the_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

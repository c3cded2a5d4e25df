/* What must hold in every later release: the masks that the built-in policies give, and that stored
 * files open. Never change a digest here. `--write PREFIX` wrote the files in tests/data/. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "support/net.h"

#define STORED BH_SOURCE_DIR "/tests/data/weights-v1"

static const uint64_t HALFWAY_MASK = 0x263a04b95de922df;
static const uint64_t FINAL_VALUES = 0xf38d4f021c267206;

TEST(the_built_in_policies_give_the_same_masks) {
    static const struct {
        const char *policy;
        uint64_t digest;
    } golden[] = {{"magnitude", 0xd274d0b55577f600}, {"layerwise", 0x7c718d0bfe9cd189}};
    for (size_t i = 0; i < 2 * LENGTH(golden); i++) {
        net *model = net_open(.policy = golden[i / 2].policy, .scalar_only = i % 2);
        net_ok(model, bh_sparsity_snapshot(model->sparsity));
        for (int round = 0; round < 10; round++)
            net_go_round(model);
        assert_int_equal(net_mask_digest(model), golden[i / 2].digest);
        net_close(model);
    }
}

static net *halfway(void) {
    net *model = net_start(net_new_elaborate());
    net_ok(model, bh_sparsity_snapshot(model->sparsity));
    net_go_round(model);
    net_go_round(model);
    return model;
}

static uint64_t finish(net *model) {
    net_go_round(model);
    net_go_round(model);
    const uint64_t digest = net_values_digest(model);
    net_close(model);
    return digest;
}

/* In a process that has neither the script nor the snapshot's values. */
static net *resuming(void) {
    net *model = net_new_elaborate();
    model->config.resuming = true;
    model->config.policy = model->config.policy_source = NULL;
    net_train(model, 99);
    return net_start(model);
}

TEST(a_resumed_run_goes_on_as_if_unbroken) {
    net *unbroken = halfway();
    net_ok(unbroken, bh_sparsity_save(unbroken->sparsity, "run.rounds"));
    assert_contains(unbroken->event, "\"sparsity_checkpoint\"");
    net *model = resuming();
    const uint64_t values = net_values_digest(model);
    net_ok(model, bh_sparsity_load(model->sparsity, "run.rounds"));
    assert_int_equal(net_values_digest(model), values);

    const blob file = read_file("run.rounds");
    const blob again = net_save(model);
    assert_true(same_bytes(file, again));
    assert_int_equal(finish(model), FINAL_VALUES);
    assert_int_equal(finish(unbroken), FINAL_VALUES);
    free(file.bytes);
    free(again.bytes);
}

TEST(the_stored_checkpoint_resumes) {
    net *model = resuming();
    net_ok(model, bh_sparsity_load(model->sparsity, STORED ".rounds"));
    assert_int_equal(net_mask_digest(model), HALFWAY_MASK);
    assert_same(net_round(model, 1).metric, 0.875);
    assert_int_equal(finish(model), FINAL_VALUES);
}

TEST(the_stored_mask_opens) {
    net *model = net_open(0);
    bh_weight_mask *mask = NULL;
    assert_int_equal(bh_weight_mask_load(STORED ".mask", &mask, NULL), BH_OK);
    net_ok(model, bh_sparsity_narrow(model->sparsity, mask));
    assert_int_equal(net_mask_digest(model), HALFWAY_MASK);
    bh_weight_mask_free(mask);
    net_close(model);
}

static void check_other_run(net *model, const char *fragment) {
    net_start(model);
    net_refused(model, bh_sparsity_load(model->sparsity, STORED ".rounds"), BH_ERROR_CHECKPOINT,
                fragment);
    assert_int_equal(mask_remaining(bh_sparsity_mask(model->sparsity), 0),
                     net_count(model, (int)(model->list[1] - model->tensors)));
    net_close(model);
}

#define assert_other_run(change, fragment) \
    do {                                   \
        net *model = net_new_elaborate();  \
        change;                            \
        check_other_run(model, fragment);  \
    } while (0)

TEST(another_runs_checkpoint_is_refused) {
    const int64_t transposed[] = {5, 9};
    assert_other_run(model->config.rounds = 5, "0.2 in 4 rounds, and this one to 0.2 in 5");
    assert_other_run(model->config.final_share = 0.25, "this one to 0.25 in 4");
    assert_other_run(model->config.seed = 6, "seed = 5");
    assert_other_run(model->tensors[HEAD].shape = transposed, "the shape [9, 5], not [5, 9]");
    assert_other_run(model->tensors[HEAD].dense = true, "has no tensor 'head.weight'");
    assert_other_run(model->tensors[HEAD].dtype = BH_BFLOAT16, "'head.weight' has another type");
    assert_other_run(model->tensors[STEPS].name = "count", "its snapshot has no tensor 'count'");
    assert_other_run(
        (model->list[1] = &model->tensors[HEAD], model->list[4] = &model->tensors[CONV]),
        "in another order");
}

static int write_files(const char *prefix) {
    char path[4096];
    net *model = halfway();
    snprintf(path, sizeof path, "%s.rounds", prefix);
    net_ok(model, bh_sparsity_save(model->sparsity, path));
    snprintf(path, sizeof path, "%s.mask", prefix);
    net_ok(model, bh_weight_mask_save(bh_sparsity_mask(model->sparsity), path, NULL));
    printf("the mask: %#" PRIx64 "\n", net_mask_digest(model));
    printf("the final values: %#" PRIx64 "\n", finish(model));
    return 0;
}

int main(int argc, char **argv) {
    if (argc == 3 && strcmp(argv[1], "--write") == 0)
        return write_files(argv[2]);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_built_in_policies_give_the_same_masks),
        scratch_test(a_resumed_run_goes_on_as_if_unbroken),
        cmocka_unit_test(the_stored_checkpoint_resumes),
        cmocka_unit_test(the_stored_mask_opens),
        cmocka_unit_test(another_runs_checkpoint_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

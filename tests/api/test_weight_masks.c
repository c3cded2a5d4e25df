/* Masks as values: their bits, applying, combining and comparing them, and their files. */
#include <stdlib.h>
#include <string.h>

#include "base/random.h"
#include "support/net.h"

static bh_error error;

#define assert_fails(call, status, fragment)      \
    do {                                          \
        assert_true((call) == (status));          \
        assert_contains(error.message, fragment); \
    } while (0)

static bool drawn(uint64_t seed, int tensor, size_t index) {
    return bh_random_bits(bh_key_branch(seed, (uint64_t)tensor), index / 8) >> index % 8 & 1;
}

/* Over the chosen tensors, with the bits of `drawn`. An odd seed lists them backwards. */
static bh_weight_mask *random_mask(const net *model, uint64_t seed) {
    const bh_tensor *list[NET_CHOSEN];
    for (int i = 0; i < NET_CHOSEN; i++)
        list[i] = &model->tensors[seed % 2 ? NET_CHOSEN - 1 - i : i];
    bh_weight_mask *mask = NULL;
    assert_int_equal(bh_weight_mask_new(list, NET_CHOSEN, &mask, NULL), BH_OK);
    assert_int_equal(mask_remaining(mask, BH_ALL_TENSORS), NET_WEIGHTS);
    for (int tensor = 0; tensor < NET_CHOSEN; tensor++) {
        uint8_t bits[NET_WEIGHTS / 8];
        const size_t size = (net_count(model, tensor) + 7) / 8;
        for (size_t i = 0; i < size; i++)
            bits[i] = (uint8_t)bh_random_bits(bh_key_branch(seed, (uint64_t)tensor), i);
        assert_int_equal(bh_weight_mask_write(mask, model->tensors[tensor].name, bits, size, NULL),
                         BH_OK);
    }
    return mask;
}

#define FOR_WEIGHTS(model)                              \
    for (int tensor = 0; tensor < NET_CHOSEN; tensor++) \
        for (size_t i = 0; i < net_count(model, tensor); i++)

TEST(bits_come_out_as_they_went_in) {
    net *model = net_new(0);
    bh_weight_mask *mask = random_mask(model, 1);
    int64_t remaining = 0;
    FOR_WEIGHTS(model) {
        assert_int_equal(mask_has(mask, model->tensors[tensor].name, i), drawn(1, tensor, i));
        remaining += drawn(1, tensor, i);
    }
    assert_int_equal(mask_remaining(mask, BH_ALL_TENSORS), remaining);

    uint8_t bits[6];
    assert_int_equal(bh_weight_mask_read(mask, "head.weight", bits, 6, NULL), BH_OK);
    assert_int_equal(bits[5] >> 5, 0);
    assert_fails(bh_weight_mask_read(mask, "head.weight", bits, 5, &error), BH_ERROR_ARGUMENT,
                 "take 6 bytes, not 5");
    assert_fails(bh_weight_mask_write(mask, "tail", bits, 6, &error), BH_ERROR_ARGUMENT,
                 "the mask has no tensor 'tail'");
    assert_fails(bh_weight_mask_info(mask, 3, &(bh_mask_info)BH_MASK_INFO_INIT, &error),
                 BH_ERROR_ARGUMENT, "from 0 to 2");
    bh_weight_mask_free(mask);
    net_close(model);
}

TEST(applying_zeroes_and_restoring_puts_back_what_is_pruned) {
    net *model = net_new(0);
    net *stepped = net_new(0);
    net *saved = net_new(0);
    net_train(saved, 1);
    bh_weight_mask *mask = random_mask(model, 2);
    for (int tensor = 0; tensor < NET_CHOSEN; tensor++)
        assert_int_equal(bh_weight_mask_restore(mask, &model->tensors[tensor],
                                                saved->tensors[tensor].values, NULL),
                         BH_OK);
    FOR_WEIGHTS(model) {
        assert_same(net_value(model, tensor, i),
                    net_value(drawn(2, tensor, i) ? stepped : saved, tensor, i));
    }

    double gradients[105];
    bh_tensor wide = model->tensors[CONV];
    wide.dtype = BH_FLOAT64;
    wide.values = memset(gradients, 0xff, sizeof gradients);
    assert_int_equal(bh_weight_mask_apply(mask, &wide, NULL), BH_OK);
    for (size_t i = 0; i < LENGTH(gradients); i++)
        assert_same(1 / gradients[i], drawn(2, CONV, i) ? NAN : INFINITY);

    assert_fails(bh_weight_mask_restore(mask, &wide, NULL, &error), BH_ERROR_ARGUMENT, "NULL");
    wide.dtype = BH_INT64;
    assert_fails(bh_weight_mask_apply(mask, &wide, &error), BH_ERROR_ARGUMENT, "floating-point");
    wide.shape = (int64_t[]){7, 5, 3};
    assert_fails(bh_weight_mask_apply(mask, &wide, &error), BH_ERROR_ARGUMENT,
                 "tensor 'conv.weight' has the shape [7, 3, 5], not [7, 5, 3]");
    bh_weight_mask_free(mask);
    net_close(saved);
    net_close(stepped);
    net_close(model);
}

TEST(masks_combine_and_compare_by_name) {
    net *model = net_new(0);
    bh_weight_mask *left = random_mask(model, 1);
    bh_weight_mask *right = random_mask(model, 2);
    enum {
        WAYS = 3
    };
    bh_weight_mask *results[WAYS];
    for (bh_combination how = BH_COMBINE_BOTH; how <= BH_COMBINE_WITHOUT; how++)
        assert_int_equal(bh_weight_mask_combine(left, right, how, &results[how], NULL), BH_OK);
    FOR_WEIGHTS(model) {
        const char *name = model->tensors[tensor].name;
        const bool one = drawn(1, tensor, i);
        const bool other = drawn(2, tensor, i);
        assert_int_equal(mask_has(results[BH_COMBINE_BOTH], name, i), one && other);
        assert_int_equal(mask_has(results[BH_COMBINE_EITHER], name, i), one || other);
        assert_int_equal(mask_has(results[BH_COMBINE_WITHOUT], name, i), one && !other);
    }
    bh_overlap overlap = BH_OVERLAP_INIT;
    for (int64_t index = BH_ALL_TENSORS; index <= 0; index++) {
        const char *name = index == 0 ? "head.weight" : NULL;
        assert_int_equal(bh_weight_mask_compare(left, right, name, &overlap, NULL), BH_OK);
        assert_int_equal(overlap.both, mask_remaining(results[BH_COMBINE_BOTH], index));
        assert_int_equal(overlap.either, mask_remaining(results[BH_COMBINE_EITHER], index));
        assert_same(overlap.ratio, (double)overlap.both / (double)overlap.either);
    }
    for (size_t i = 0; i < WAYS; i++)
        bh_weight_mask_free(results[i]);
    bh_weight_mask_free(left);
    bh_weight_mask_free(right);
    net_close(model);
}

static void check_misfit(net *model, const bh_tensor *const *list, int64_t count,
                         const char *fragment) {
    bh_weight_mask *other = NULL;
    bh_weight_mask *result = NULL;
    assert_int_equal(bh_weight_mask_new(list, count, &other, NULL), BH_OK);
    const bh_weight_mask *own = bh_sparsity_mask(model->sparsity);
    net_refused(model, bh_sparsity_narrow(model->sparsity, other), BH_ERROR_ARGUMENT, fragment);
    assert_fails(bh_weight_mask_combine(own, other, BH_COMBINE_BOTH, &result, &error),
                 BH_ERROR_ARGUMENT, fragment);
    assert_null(result);
    assert_fails(bh_weight_mask_compare(own, other, NULL, &(bh_overlap)BH_OVERLAP_INIT, &error),
                 BH_ERROR_ARGUMENT, fragment);
    bh_weight_mask_free(other);
}

TEST(a_mask_for_other_names_or_shapes_is_refused) {
    net *model = net_open(0);
    bh_tensor head = model->tensors[HEAD];
    const bh_tensor *list[] = {&model->tensors[CONV], &model->tensors[DENSE], &head,
                               &model->tensors[BIAS]};
    check_misfit(model, list, 2, "mask has no tensor 'head.weight'");
    check_misfit(model, list, 4, "has no tensor 'fc.bias'");
    head.shape = (int64_t[]){5, 9};
    check_misfit(model, list, 3, "'head.weight' has the shape [5, 9], not [9, 5]");
    net_close(model);
}

TEST(a_copy_is_independent) {
    net *model = net_open(0);
    bh_weight_mask *copy = NULL;
    assert_int_equal(bh_weight_mask_copy(bh_sparsity_mask(model->sparsity), &copy, NULL), BH_OK);
    net_ok(model, bh_sparsity_prune(model->sparsity));
    net_close(model);
    assert_int_equal(mask_remaining(copy, BH_ALL_TENSORS), NET_WEIGHTS);
    bh_weight_mask_free(copy);
}

TEST(a_file_holds_the_mask_and_any_damage_is_noticed) {
    net *model = net_open(0);
    bh_weight_mask *mask = random_mask(model, 3);
    bh_weight_mask *loaded = NULL;
    assert_int_equal(bh_weight_mask_save(mask, "task.mask", NULL), BH_OK);
    assert_int_equal(bh_weight_mask_load("task.mask", &loaded, NULL), BH_OK);
    const blob file = read_file("task.mask");
    const blob again = mask_save(loaded);
    assert_true(same_bytes(file, again));
    assert_int_equal(mask_remaining(loaded, 1), mask_remaining(mask, 1));
    bh_weight_mask_free(loaded);

    for (size_t at = 0; at < file.size; at++) {
        assert_true(bh_weight_mask_load_buffer(file.bytes, at, &loaded, NULL) ==
                    BH_ERROR_CHECKPOINT);
        file.bytes[at] ^= 4;
        assert_true(bh_weight_mask_load_buffer(file.bytes, file.size, &loaded, NULL) ==
                    BH_ERROR_CHECKPOINT);
        file.bytes[at] ^= 4;
    }
    assert_fails(bh_weight_mask_load("other.mask", &loaded, &error), BH_ERROR_FILE, "other.mask");
    assert_null(loaded);
    net_refused(model, bh_sparsity_load(model->sparsity, "task.mask"), BH_ERROR_CHECKPOINT,
                "it holds a mask");
    free(file.bytes);
    free(again.bytes);
    bh_weight_mask_free(mask);
    net_close(model);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bits_come_out_as_they_went_in),
        cmocka_unit_test(applying_zeroes_and_restoring_puts_back_what_is_pruned),
        cmocka_unit_test(masks_combine_and_compare_by_name),
        cmocka_unit_test(a_mask_for_other_names_or_shapes_is_refused),
        cmocka_unit_test(a_copy_is_independent),
        scratch_test(a_file_holds_the_mask_and_any_damage_is_noticed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

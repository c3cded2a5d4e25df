#include <stdlib.h>

#include "column/tally.h"
#include "support/check.h"
#include "support/specimen.h"
#include "support/subset.h"

static bh_tally *step(bh_tally *tally, const bh_mask *add, const bh_mask *reset) {
    bh_tally *next = bh_tally_next(tally, add, reset);
    bh_column_release(&tally->column);
    return next;
}

static double count_of(const bh_tally *tally, size_t id) {
    BH_BLOCK_BUFFER(values);
    bh_column_read(&tally->column, id / BH_BLOCK, values);
    return values[id % BH_BLOCK];
}

TEST(it_counts_like_an_array_of_counters) {
    enum {
        SAMPLES = 1100
    };
    bh_heap heap = {0};
    const bh_domain domain = bh_domain_make(&heap, SAMPLES, 1, false);
    bh_tally *tally = bh_tally_new(&domain);
    double expected[SAMPLES] = {0};
    for (bh_key epoch = 0; epoch < 400; epoch++) {
        bh_mask *add = subset_new(&domain, epoch % 9 ? SUBSET_DENSE : SUBSET_HALF, epoch);
        bh_mask *reset = epoch % 5 ? NULL : subset_new(&domain, SUBSET_SPARSE, epoch);
        tally = step(tally, add, reset);
        double *counts = specimen_read(&tally->column);
        for (size_t id = 0; id < SAMPLES; id++)
            expected[id] =
                reset && bh_mask_has(reset, id) ? 0 : expected[id] + bh_mask_has(add, id);
        assert_memory_equal(counts, expected, sizeof expected);
        free(counts);
        bh_mask_release(add);
        bh_mask_release(reset);
    }
    assert_int_equal(tally->planes, 9);
    bh_column_release(&tally->column);
    assert_int_equal(heap.bytes, 0);
}

TEST(one_counter_in_the_last_slice_makes_it_grow) {
    bh_heap heap = {0};
    const bh_domain domain = bh_domain_make(&heap, 140000, 2, false);
    bh_mask *last = subset_new(&domain, SUBSET_ONLY_LAST, 0);
    bh_tally *tally = bh_tally_new(&domain);
    for (int count = 0; count < 20; count++, tally = step(tally, last, NULL))
        assert_same(count_of(tally, domain.length - 1), count);
    assert_same(count_of(tally, domain.length - 2), 0);
    bh_column_release(&tally->column);
    bh_mask_release(last);
}

TEST(it_takes_a_bit_per_binary_digit_however_far_it_counts) {
    bh_heap heap = {0};
    const bh_domain domain = bh_domain_make(&heap, 1, 1, false);
    bh_mask *all = bh_mask_all(&domain);
    bh_tally *tally = bh_tally_new(&domain);
    for (unsigned count = 1; count <= (1 << 14) + 1; count++) {
        tally = step(tally, all, NULL);
        assert_same(count_of(tally, 0), count);
        assert_int_equal(tally->planes, 32 - __builtin_clz(count));
    }
    bh_column_release(&tally->column);
    bh_mask_release(all);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_counts_like_an_array_of_counters),
        cmocka_unit_test(one_counter_in_the_last_slice_makes_it_grow),
        cmocka_unit_test(it_takes_a_bit_per_binary_digit_however_far_it_counts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include <stdlib.h>

#include "base/hash.h"
#include "column/formula.h"
#include "column/sort.h"
#include "support/specimen.h"

enum {
    KEY = 42
};

static const size_t LENGTHS[] = {1, 2, 24, 25, 1025, 20000};

/* The order is strict, so a list of members that follows it holds each of them once. */
static bool precedes(const double *values, uint32_t a, uint32_t b) {
    if (!isnan(values[a]) != !isnan(values[b]))
        return !isnan(values[a]);
    if (!isnan(values[a]) && values[a] != values[b])
        return values[a] < values[b];
    return bh_random_bits(KEY, a) < bh_random_bits(KEY, b);
}

static void check_sort(specimen *subject, double share) {
    bh_mask *members = bh_mask_none(&subject->domain);
    for (size_t id = 0; id < subject->domain.length; id++)
        if (bh_random_unit(5, id) < share)
            bh_mask_add(members, id);
    bh_mask_seal(members);
    uint32_t *ids = bh_column_sort(subject->column, members, KEY);
    assert_non_null(ids);
    for (size_t i = 0; i < members->count; i++) {
        assert_true(bh_mask_has(members, ids[i]));
        assert_true(i == 0 || precedes(subject->values, ids[i - 1], ids[i]));
    }
    bh_free(ids);
    bh_mask_release(members);
}

static void members_come_in_order(void **state) {
    (void)state;
    for (specimen_shape shape = 0; shape < SHAPE_COUNT; shape++) {
        for (size_t i = 0; i < sizeof LENGTHS / sizeof *LENGTHS; i++) {
            specimen *subject = specimen_new(shape, LENGTHS[i], i);
            check_sort(subject, 0);
            check_sort(subject, 0.3);
            check_sort(subject, 1);
            specimen_free(subject);
        }
    }
}

static void threads_give_the_same_order(void **state) {
    (void)state;
    const specimen_shape shapes[] = {SHAPE_LOSSES, SHAPE_HOLES, SHAPE_CONSTANT};
    for (size_t i = 0; i < sizeof shapes / sizeof *shapes; i++) {
        specimen *subject = specimen_new(shapes[i], 300000, 1);
        for (int threads = 2; threads <= 7; threads += 5) {
            specimen_run_on(subject, threads, threads == 7);
            check_sort(subject, 0.9);
        }
        specimen_free(subject);
    }
}

static void ranks_are_places_in_the_order(void **state) {
    (void)state;
    for (specimen_shape shape = 0; shape < SHAPE_COUNT; shape++) {
        specimen *subject = specimen_new(shape, 3000, 1);
        bh_mask *all = bh_mask_all(&subject->domain);
        uint32_t *ids = bh_column_sort(subject->column, all, KEY);
        bh_column *rank = bh_column_rank(subject->column, KEY);
        double *ranks = specimen_read(rank);
        for (size_t place = 0; place < all->count; place++) {
            const uint32_t id = ids[place];
            assert_true(isnan(subject->values[id]) ? isnan(ranks[id]) : ranks[id] == (double)place);
        }
        free(ranks);
        bh_column_release(rank);
        bh_free(ids);
        bh_mask_release(all);
        specimen_free(subject);
    }
}

static void ranks_are_exact_past_float_precision(void **state) {
    (void)state;
    bh_heap heap = {0};
    const bh_domain domain = bh_domain_make(&heap, (1 << 24) + BH_BLOCK, 2, false);
    bh_column *ids = bh_column_ids(&domain);
    bh_column *rank = bh_column_rank(ids, KEY);
    double ranks[BH_BLOCK];
    bh_column_read(rank, domain.blocks - 1, ranks);
    for (size_t i = 0; i < BH_BLOCK; i++)
        assert_int_equal((size_t)ranks[i], (1 << 24) + i);
    bh_column_release(rank);
    bh_column_release(ids);
}

static void ties_fall_in_every_order_equally_often(void **state) {
    (void)state;
    enum {
        TIES = 4,
        ORDERS = 24,
        EACH = 1000,
        FIVE_SIGMA = 155
    };
    specimen *subject = specimen_of((const double[]){0, -0.0, 0, -0.0}, TIES);
    bh_mask *all = bh_mask_all(&subject->domain);
    size_t seen[TIES * TIES * TIES] = {0};
    for (uint64_t draw = 0; draw < (uint64_t)ORDERS * EACH; draw++) {
        uint32_t *ids = bh_column_sort(subject->column, all, bh_key_branch(1, draw));
        seen[(ids[0] * TIES + ids[1]) * TIES + ids[2]]++;
        bh_free(ids);
    }
    for (size_t i = 0; i < sizeof seen / sizeof *seen; i++)
        if (seen[i] > 0)
            assert_in_range(seen[i], EACH - FIVE_SIGMA, EACH + FIVE_SIGMA);
    bh_mask_release(all);
    specimen_free(subject);
}

/* Plans rest on this order. */
static void the_order_never_changes(void **state) {
    (void)state;
    specimen *subject = specimen_new(SHAPE_HOLES, 5000, 1);
    bh_mask *all = bh_mask_all(&subject->domain);
    uint32_t *ids = bh_column_sort(subject->column, all, KEY);
    assert_int_equal(bh_hash(0, ids, all->count * sizeof *ids), UINT64_C(0xce65ca463f937f90));
    bh_free(ids);
    bh_mask_release(all);
    specimen_free(subject);
}

static bool try_rank(specimen *subject) {
    bh_column *rank = bh_column_rank(subject->column, KEY);
    const bool succeeded = rank != NULL;
    bh_column_release(rank);
    return succeeded;
}

static void running_out_of_memory_leaks_nothing(void **state) {
    (void)state;
    specimen *subject = specimen_new(SHAPE_HOLES, 2000, 1);
    specimen_starve(subject, try_rank);
    specimen_free(subject);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(members_come_in_order),
        cmocka_unit_test(threads_give_the_same_order),
        cmocka_unit_test(ranks_are_places_in_the_order),
        cmocka_unit_test(ranks_are_exact_past_float_precision),
        cmocka_unit_test(ties_fall_in_every_order_equally_often),
        cmocka_unit_test(the_order_never_changes),
        cmocka_unit_test(running_out_of_memory_leaks_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

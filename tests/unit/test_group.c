#include <stdlib.h>

#include "column/group.h"
#include "column/sort.h"
#include "support/check.h"
#include "support/specimen.h"
#include "support/subset.h"

enum {
    SAMPLES = 5000
};

/* Few enough for bytes, too many for them, and mostly empty or single. */
static const size_t GROUP_COUNTS[] = {1, 7, 255, 256, 9000};

/* The groups own their numbers, and `of` has them as doubles. */
typedef struct grouping {
    bh_groups groups;
    double of[SAMPLES];
} grouping;

static grouping draw_groups(const bh_domain *domain, size_t count) {
    grouping drawn;
    for (size_t id = 0; id < SAMPLES; id++)
        drawn.of[id] = id % 10 ? (double)bh_random_below(count, id, count) : NAN;
    assert_true(bh_groups_view(bh_column_import(domain, drawn.of, BH_FLOAT64), &drawn.groups));
    return drawn;
}

static void check_statistics(specimen *subject, size_t group_count) {
    const grouping drawn = draw_groups(&subject->domain, group_count);
    double *sums = zeroed(group_count, sizeof *sums);
    double *counts = zeroed(group_count, sizeof *counts);
    for (size_t id = 0; id < SAMPLES; id++)
        if (!isnan(drawn.of[id]) && !isnan(subject->values[id])) {
            sums[(size_t)drawn.of[id]] += subject->values[id];
            counts[(size_t)drawn.of[id]]++;
        }
    for (bh_group_statistic statistic = 0; statistic <= BH_GROUP_MEAN; statistic++) {
        bh_column *column = bh_column_by_group(subject->column, drawn.groups, statistic);
        double *actual = specimen_read(column);
        for (size_t id = 0; id < SAMPLES; id++) {
            const size_t group = isnan(drawn.of[id]) ? 0 : (size_t)drawn.of[id];
            const double expected[] = {counts[group], sums[group], sums[group] / counts[group]};
            assert_near(actual[id], isnan(drawn.of[id]) ? NAN : expected[statistic], 1e-8);
        }
        free(actual);
        bh_column_release(column);
    }
    free(sums);
    free(counts);
    bh_column_release(&drawn.groups.numbers->column);
}

TEST(statistics_agree_with_a_plain_loop) {
    const specimen_shape shapes[] = {SHAPE_LOSSES, SHAPE_SIGNED, SHAPE_HOLES, SHAPE_ALL_MISSING};
    for (size_t shape = 0; shape < LENGTH(shapes); shape++) {
        specimen *subject = specimen_new(shapes[shape], SAMPLES, 1);
        for (size_t i = 0; i < LENGTH(GROUP_COUNTS); i++)
            check_statistics(subject, GROUP_COUNTS[i]);
        specimen_free(subject);
    }
}

TEST(the_mean_of_equal_values_is_that_value) {
    specimen *subject = specimen_new(SHAPE_CONSTANT, SAMPLES, 1);
    const grouping drawn = draw_groups(&subject->domain, 7);
    bh_column *column = bh_column_by_group(subject->column, drawn.groups, BH_GROUP_MEAN);
    double *means = specimen_read(column);
    for (size_t id = 0; id < SAMPLES; id++)
        assert_same(means[id], isnan(drawn.of[id]) ? NAN : subject->values[id]);
    free(means);
    bh_column_release(column);
    bh_column_release(&drawn.groups.numbers->column);
    specimen_free(subject);
}

static bool are_groups(size_t samples, double last) {
    bh_heap heap = {0};
    const bh_domain domain = bh_domain_make(&heap, samples, 1, false);
    double *values = zeroed(samples, sizeof *values);
    values[samples - 1] = last;
    bh_stored *numbers = bh_column_import(&domain, values, BH_FLOAT64);
    bh_groups groups;
    const bool accepted = bh_groups_view(numbers, &groups);
    bh_column_release(&numbers->column);
    free(values);
    return accepted;
}

TEST(groups_are_whole_numbers_that_fit_a_table) {
    assert_true(are_groups(1, NAN));
    assert_true(are_groups(1, BH_ALWAYS_ALLOWED_GROUPS - 1));
    assert_false(are_groups(1, BH_ALWAYS_ALLOWED_GROUPS));
    assert_true(are_groups(BH_ALWAYS_ALLOWED_GROUPS + 1, BH_ALWAYS_ALLOWED_GROUPS));
    assert_false(are_groups(SAMPLES, -1));
    assert_false(are_groups(SAMPLES, 0.5));
    assert_false(are_groups(SAMPLES, INFINITY));
}

static void check_sample(const bh_mask *mask, size_t group_count, size_t tenths) {
    const grouping drawn = draw_groups(mask->domain, group_count);
    bh_mask *sample = bh_mask_sample_by_group(mask, drawn.groups, (double)tenths / 10, 42);
    size_t *members = zeroed(group_count, sizeof *members);
    size_t *taken = zeroed(group_count, sizeof *taken);
    for (size_t id = 0; id < SAMPLES; id++)
        if (isnan(drawn.of[id]) || !bh_mask_has(mask, id)) {
            assert_false(bh_mask_has(sample, id));
        } else {
            members[(size_t)drawn.of[id]]++;
            taken[(size_t)drawn.of[id]] += bh_mask_has(sample, id);
        }
    for (size_t group = 0; group < group_count; group++)
        assert_int_equal(taken[group], members[group] * tenths / 10);
    free(members);
    free(taken);
    bh_mask_release(sample);
    bh_column_release(&drawn.groups.numbers->column);
}

TEST(a_sample_takes_an_exact_share_of_each_group) {
    bh_heap heap = {0};
    const bh_domain domain = bh_domain_make(&heap, SAMPLES, 1, false);
    for (subset_shape shape = 0; shape < SUBSET_COUNT; shape++) {
        bh_mask *mask = subset_new(&domain, shape, 1);
        for (size_t i = 0; i < LENGTH(GROUP_COUNTS); i++)
            for (size_t tenths = 0; tenths <= 10; tenths++)
                check_sample(mask, GROUP_COUNTS[i], tenths);
        bh_mask_release(mask);
    }
    assert_int_equal(heap.bytes, 0);
}

TEST(groups_are_sampled_uniformly_and_independently) {
    bh_heap heap = {0};
    const bh_domain domain = bh_domain_make(&heap, 6, 1, false);
    bh_stored *numbers = bh_column_import(&domain, (const uint8_t[]){0, 1, 0, 1, 0, 1}, BH_UINT8);
    bh_groups groups;
    assert_true(bh_groups_view(numbers, &groups));
    bh_mask *all = bh_mask_all(&domain);
    size_t pairs[3 * 3] = {0};
    for (uint64_t draw = 0; draw < 9000; draw++) {
        bh_mask *sample = bh_mask_sample_by_group(all, groups, 0.4, bh_key_branch(1, draw));
        const int even = __builtin_ctzll(sample->words[0] & 0x15) / 2;
        const int odd = __builtin_ctzll(sample->words[0] & 0x2a) / 2;
        pairs[3 * even + odd]++;
        bh_mask_release(sample);
    }
    assert_true(unevenness(pairs, LENGTH(pairs)) < 4);
    bh_mask_release(all);
    bh_column_release(&numbers->column);
}

static void check_ranks(specimen *subject, size_t group_count) {
    const grouping drawn = draw_groups(&subject->domain, group_count);
    bh_column *overall = bh_column_rank(subject->column, 42);
    bh_column *within = bh_column_rank_by_group(subject->column, drawn.groups, 42);
    double *places = specimen_read(overall);
    double *actual = specimen_read(within);
    for (size_t id = 0; id < SAMPLES; id += 7) {
        double ahead = isnan(places[id]) || isnan(drawn.of[id]) ? NAN : 0;
        for (size_t other = 0; other < SAMPLES; other++)
            ahead += drawn.of[other] == drawn.of[id] && places[other] < places[id];
        assert_same(actual[id], ahead);
    }
    free(actual);
    free(places);
    bh_column_release(within);
    bh_column_release(overall);
    bh_column_release(&drawn.groups.numbers->column);
}

TEST(a_rank_counts_the_members_of_the_group_that_come_earlier) {
    const specimen_shape shapes[] = {SHAPE_HOLES, SHAPE_FEW_VALUES};
    for (size_t i = 0; i < LENGTH(shapes); i++) {
        specimen *subject = specimen_new(shapes[i], SAMPLES, 1);
        for (size_t j = 0; j < LENGTH(GROUP_COUNTS); j++)
            check_ranks(subject, GROUP_COUNTS[j]);
        specimen_free(subject);
    }
}

static bool try_each(specimen *subject) {
    bh_stored *numbers = bh_column_copy(subject->column);
    bh_groups groups;
    if (!numbers || !bh_groups_view(numbers, &groups))
        return false;
    bh_column *means = bh_column_by_group(subject->column, groups, BH_GROUP_MEAN);
    bh_mask *all = means ? bh_mask_all(&subject->domain) : NULL;
    bh_mask *sample = all ? bh_mask_sample_by_group(all, groups, 0.5, 42) : NULL;
    bh_column *ranks = sample ? bh_column_rank_by_group(subject->column, groups, 42) : NULL;
    const bool succeeded = ranks != NULL;
    bh_column_release(ranks);
    bh_mask_release(sample);
    bh_mask_release(all);
    bh_column_release(means);
    bh_column_release(&numbers->column);
    return succeeded;
}

TEST(running_out_of_memory_leaks_nothing) {
    specimen *subject = specimen_new(SHAPE_FEW_VALUES, SAMPLES, 1);
    specimen_starve(subject, try_each);
    specimen_free(subject);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(statistics_agree_with_a_plain_loop),
        cmocka_unit_test(the_mean_of_equal_values_is_that_value),
        cmocka_unit_test(groups_are_whole_numbers_that_fit_a_table),
        cmocka_unit_test(a_sample_takes_an_exact_share_of_each_group),
        cmocka_unit_test(groups_are_sampled_uniformly_and_independently),
        cmocka_unit_test(a_rank_counts_the_members_of_the_group_that_come_earlier),
        cmocka_unit_test(running_out_of_memory_leaks_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

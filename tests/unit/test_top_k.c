/* The highest values with ties by id, against a stable sort. */
#include <stdlib.h>

#include "column/sort.h"
#include "column/stored.h"
#include "column/top_k.h"
#include "support/check.h"

typedef double (*recipe)(size_t id);

static double unit(size_t id) {
    return bh_random_unit(7, id);
}

static double spread(size_t id) {
    return exp(40 * unit(id) - 20) * (id % 3 ? 1 : -1);
}

static double few_levels(size_t id) {
    return floor(3 * unit(id));
}

static double signed_zeros(size_t id) {
    return id % 2 ? 0.0 : -0.0;
}

static double mostly_missing(size_t id) {
    return unit(id) < 0.9 ? NAN : (double)(id % 1000);
}

static double infinities(size_t id) {
    return id % 3 ? (id % 3 == 1 ? INFINITY : -INFINITY) : unit(id);
}

static double rising(size_t id) {
    return (double)id;
}

/* Whole blocks are alike, which is the hardest case for a sample of blocks. */
static double by_block(size_t id) {
    return unit(id / BH_BLOCK) + 1e-9 * unit(id);
}

static const recipe recipes[] = {unit,           spread,     few_levels, signed_zeros,
                                 mostly_missing, infinities, rising,     by_block};

typedef struct entry {
    double value;
    size_t id;
} entry;

static int highest_first(const void *left, const void *right) {
    const entry *one = left;
    const entry *other = right;
    if (one->value != other->value)
        return one->value > other->value ? -1 : 1;
    return one->id < other->id ? -1 : 1;
}

typedef struct trial {
    bh_heap heap;
    bh_domain domain;
    double *values;
    bh_column *column;
    entry *order;
} trial;

static void open_trial(trial *self, recipe value_of, size_t length, int threads) {
    *self =
        (trial){.values = zeroed(length, sizeof(double)), .order = zeroed(length, sizeof(entry))};
    self->domain = bh_domain_make(&self->heap, length, threads, false);
    self->domain.ties_by_id = true;
    for (size_t id = 0; id < length; id++)
        self->values[id] = value_of(id);
    self->column = &bh_column_import(&self->domain, self->values, BH_FLOAT64)->column;
}

static void close_trial(trial *self) {
    bh_column_release(self->column);
    assert_int_equal(self->heap.bytes, 0);
    free(self->values);
    free(self->order);
}

/* Returns how many of the values are there. */
static size_t sort_run(trial *self, size_t first, size_t end) {
    size_t present = 0;
    for (size_t id = first; id < end; id++)
        if (!isnan(self->values[id]))
            self->order[present++] = (entry){self->values[id], id};
    qsort(self->order, present, sizeof(entry), highest_first);
    return present;
}

static size_t check_taken(const trial *self, size_t present, const bh_mask *mask, size_t count) {
    for (size_t place = 0; place < present; place++)
        if (bh_mask_has(mask, self->order[place].id) != (place < count))
            fail_msg("place %zu of %zu, with %zu wanted", place, present, count);
    return count < present ? count : present;
}

static void check_counts(recipe value_of, size_t length, int threads) {
    trial self;
    open_trial(&self, value_of, length, threads);
    const size_t present = sort_run(&self, 0, length);
    const size_t counts[] = {0,           1,           present / 10, present / 3, present / 2,
                             present - 1, present + 1, present,      length};
    for (size_t i = 0; i < LENGTH(counts); i++) {
        bh_mask *mask = bh_column_top_k(self.column, counts[i]);
        assert_int_equal(mask->count, check_taken(&self, present, mask, counts[i]));
        bh_mask_release(mask);
    }
    close_trial(&self);
}

TEST(the_highest_are_taken_and_the_lower_id_wins_a_tie) {
    const size_t lengths[] = {1, 63, 1024, 1025, 66666, 66667, 400003};
    for (size_t i = 0; i < LENGTH(recipes); i++)
        for (size_t length = 0; length < LENGTH(lengths); length++)
            check_counts(recipes[i], lengths[length], 1 + (int)(i + length) % 3);
}

static double hidden_from_the_sample(size_t id) {
    const size_t block = id / BH_BLOCK;
    return unit(id) + (block % 2 == bh_random_below(0, block / 2, 2) ? 0 : 10);
}

TEST(a_sample_that_misleads_changes_nothing) {
    check_counts(hidden_from_the_sample, (size_t)2 * 768 * BH_BLOCK, 2);
}

TEST(each_run_gets_its_own_count) {
    const bh_quota quotas[] = {{0, 5},       {3, 2},          {700, 100},     {700, 1},
                               {1024, 1000}, {1500, 0},       {150000, 9000}, {150001, 1},
                               {150100, 7},  {300000, 140000}};
    for (size_t i = 0; i < LENGTH(recipes); i++) {
        trial self;
        open_trial(&self, recipes[i], 300000, 2);
        bh_mask *mask = bh_column_top_k_each(self.column, quotas, LENGTH(quotas));
        size_t total = 0;
        for (size_t run = 0, first = 0; run < LENGTH(quotas); first = quotas[run++].end)
            total += check_taken(&self, sort_run(&self, first, quotas[run].end), mask,
                                 quotas[run].count);
        assert_int_equal(mask->count, total);
        bh_mask_release(mask);
        close_trial(&self);
    }
}

TEST(ranks_break_ties_by_id_too) {
    trial self;
    open_trial(&self, few_levels, 5000, 1);
    bh_column *ranks = bh_column_rank(self.column, 1);
    const uint32_t *places = bh_as_stored(ranks)->values;
    uint32_t next = 0;
    for (int level = 0; level < 3; level++)
        for (size_t id = 0; id < 5000; id++)
            if (self.values[id] == level)
                assert_int_equal(places[id], next++);
    bh_column_release(ranks);
    close_trial(&self);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_highest_are_taken_and_the_lower_id_wins_a_tie),
        cmocka_unit_test(a_sample_that_misleads_changes_nothing),
        cmocka_unit_test(each_run_gets_its_own_count),
        cmocka_unit_test(ranks_break_ties_by_id_too),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include <stdlib.h>

#include "column/permutation.h"
#include "support/check.h"

/* In standard deviations. Every draw is seeded, so a test passes or fails for good. */
#define EVEN 4.0

static bh_permutation permutation_of(size_t length, uint64_t seed) {
    bh_permutation permutation;
    bh_permutation_init(&permutation, bh_fastest_kernels(), length, bh_key_branch(length, seed));
    return permutation;
}

static size_t piece_at(size_t first, size_t length) {
    return length - first < BH_BLOCK ? length - first : BH_BLOCK;
}

/* Free the result with free. */
static uint32_t *tabulate(const bh_permutation *permutation, bool forward) {
    const size_t length = permutation->length;
    uint32_t *table = zeroed(length + BH_BLOCK, sizeof *table);
    for (size_t first = 0; first < length; first += BH_BLOCK)
        if (forward)
            bh_permute(permutation, first, 1, piece_at(first, length), table + first);
        else
            bh_unpermute(permutation, first, piece_at(first, length), table + first);
    return table;
}

/* ---- It is a permutation --------------------------------------------------------------------- */

/* A map into the range that can be undone is one to one. */
static void check_bijection(size_t length) {
    const bh_permutation permutation = permutation_of(length, 0);
    uint32_t *images = tabulate(&permutation, true);
    uint32_t *origins = tabulate(&permutation, false);
    size_t undone = 0;
    for (size_t i = 0; i < length; i++)
        undone += images[i] < length && origins[images[i]] == i;
    assert_int_equal(undone, length);
    free(images);
    free(origins);
}

TEST(it_is_a_bijection_with_a_true_inverse) {
    for (size_t power = 2; power <= 1 << 21; power *= 2)
        for (size_t length = power - 1; length <= power + 1; length++)
            check_bijection(length);
    for (uint64_t i = 0; i < 40; i++)
        check_bijection(1 + bh_random_below(1, i, 100000));
}

TEST(it_holds_up_to_the_largest_length) {
    const size_t lengths[] = {(1U << 31) - 1, (1U << 31) + 1, 0xffff0000, 0xffff0001, UINT32_MAX};
    for (size_t i = 0; i < LENGTH(lengths); i++) {
        const size_t length = lengths[i];
        const size_t stride = (length - 1) / (BH_BLOCK - 1);
        const size_t first = length - 1 - stride * (BH_BLOCK - 1);
        const bh_permutation permutation = permutation_of(length, 0);
        uint32_t images[BH_BLOCK];
        uint32_t origin[BH_BLOCK];
        size_t eighths[8] = {0};
        bh_permute(&permutation, first, stride, BH_BLOCK, images);
        for (size_t k = 0; k < BH_BLOCK; k++) {
            assert_true(images[k] < length);
            bh_unpermute(&permutation, images[k], 1, origin);
            assert_int_equal(origin[0], first + k * stride);
            eighths[(size_t)images[k] * 8 / length]++;
        }
        assert_true(unevenness(eighths, 8) < EVEN);
    }
}

TEST(a_strided_read_of_any_count_agrees_with_the_whole) {
    const size_t lengths[] = {BH_SHUFFLE_LIMIT, BH_SHUFFLE_LIMIT + 1, 70001};
    for (size_t i = 0; i < LENGTH(lengths); i++) {
        const bh_permutation permutation = permutation_of(lengths[i], 0);
        uint32_t *whole = tabulate(&permutation, true);
        for (size_t count = 1; count <= BH_BLOCK; count += 31) {
            uint32_t images[BH_BLOCK];
            const size_t first = lengths[i] - 1 - 3 * (count - 1);
            bh_permute(&permutation, first, 3, count, images);
            for (size_t k = 0; k < count; k++)
                assert_int_equal(images[k], whole[first + 3 * k]);
        }
        free(whole);
    }
}

/* ---- It is uniform --------------------------------------------------------------------------- */

/* Which of the 24 orders four values are in. */
static size_t order_of(const uint32_t values[4]) {
    size_t order = 0;
    for (size_t i = 0; i < 4; i++) {
        order *= 4 - i;
        for (size_t later = i + 1; later < 4; later++)
            order += values[later] < values[i];
    }
    return order;
}

TEST(four_values_fall_in_all_orders_equally_often) {
    const size_t lengths[] = {4, 5, 100, BH_SHUFFLE_LIMIT + 1, 100000};
    for (size_t i = 0; i < LENGTH(lengths); i++) {
        size_t orders[24] = {0};
        for (uint64_t seed = 0; seed < 12000; seed++) {
            const bh_permutation permutation = permutation_of(lengths[i], seed);
            uint32_t images[BH_BLOCK];
            bh_permute(&permutation, 0, 1, 4, images);
            orders[order_of(images)]++;
        }
        assert_true(unevenness(orders, 24) < EVEN);
    }
}

TEST(each_id_takes_each_position_equally_often) {
    enum {
        IDS = 3,
        EACH = 10
    };
    const size_t lengths[] = {7, 200, BH_SHUFFLE_LIMIT + 1};
    for (size_t i = 0; i < LENGTH(lengths); i++) {
        const size_t length = lengths[i];
        size_t *counts = zeroed(IDS * length, sizeof *counts);
        for (uint64_t seed = 0; seed < EACH * length; seed++) {
            const bh_permutation permutation = permutation_of(length, seed);
            uint32_t images[BH_BLOCK];
            bh_permute(&permutation, 0, (length - 1) / 2, IDS, images); /* first, middle, last */
            for (size_t id = 0; id < IDS; id++)
                counts[id * length + images[id]]++;
        }
        for (size_t id = 0; id < IDS; id++)
            assert_near(unevenness(counts + id * length, length), 0, EVEN);
        free(counts);
    }
}

/* The rest look at whole permutations, one by one, since a run uses each only once. A statistic
 * gives standard deviations from what a true shuffle would give. */
typedef double (*statistic_fn)(const uint32_t *images, size_t length, const bh_feistel *grid);

enum {
    BANDS = 16,
    CELLS = BANDS * BANDS
};

static double position_by_id(const uint32_t *images, size_t length, const bh_feistel *grid) {
    (void)grid;
    size_t counts[CELLS] = {0};
    for (size_t id = 0; id < length; id++)
        counts[id % BANDS * BANDS + (size_t)images[id] * BANDS / length]++;
    return unevenness(counts, CELLS) + 1.4; /* the margins are fixed: 225 freedoms, not 255 */
}

static double neighbours(const uint32_t *images, size_t length, const bh_feistel *grid) {
    (void)grid;
    size_t counts[CELLS] = {0};
    for (size_t id = 0; id + 1 < length; id += 2)
        counts[(images[id + 1] + length - images[id]) % length * CELLS / length]++;
    return unevenness(counts, CELLS);
}

/* Where a Feistel network is weakest: how far apart, in rows and in columns, it puts two values
 * that differ in one bit. The grid must be full. */
static double pairs(const uint32_t *images, size_t length, const bh_feistel *grid, size_t bit) {
    const uint32_t shift = grid->column_bits;
    const size_t columns = (size_t)1 << shift;
    size_t *by_row = zeroed(grid->rows, sizeof *by_row);
    size_t *by_column = zeroed(columns, sizeof *by_column);
    for (size_t id = 0; id + bit < length; id++)
        if (!(id & bit)) {
            const uint32_t a = images[id];
            const uint32_t b = images[id + bit];
            by_row[((a >> shift) + grid->rows - (b >> shift)) % grid->rows]++;
            by_column[(a ^ b) % columns]++;
        }
    const double rows_apart = unevenness(by_row, grid->rows);
    const double columns_apart = unevenness(by_column, columns);
    free(by_row);
    free(by_column);
    return (rows_apart + columns_apart) / sqrt(2);
}

static double same_row(const uint32_t *images, size_t length, const bh_feistel *grid) {
    return pairs(images, length, grid, 1);
}

static double same_column(const uint32_t *images, size_t length, const bh_feistel *grid) {
    return pairs(images, length, grid, (size_t)1 << grid->column_bits);
}

/* Over many keys, so that a small bias adds up. `rounds` weakens the network, unless it is 0. */
static double combined(statistic_fn statistic, size_t length, uint32_t rounds) {
    const uint64_t keys = 4 + (1 << 20) / length;
    double sum = 0;
    for (uint64_t seed = 0; seed < keys; seed++) {
        bh_permutation permutation = permutation_of(length, seed);
        if (rounds)
            permutation.network.rounds = rounds;
        uint32_t *images = tabulate(&permutation, true);
        sum += statistic(images, length, &permutation.network);
        free(images);
    }
    return sum / sqrt((double)keys);
}

/* The smallest and the largest narrow grids, the smallest wide one, and a large one. */
static const size_t FULL_GRIDS[] = {33 << 7, 1 << 16, 129 << 9, 1 << 20};

/* The statistic must also catch a network of two rounds, or passing it would mean little. */
static void check_even(statistic_fn statistic) {
    for (size_t i = 0; i < LENGTH(FULL_GRIDS); i++) {
        assert_near(combined(statistic, FULL_GRIDS[i], 0), 0, EVEN);
        assert_true(fabs(combined(statistic, FULL_GRIDS[i], 2)) > 10 * EVEN);
    }
}

TEST(positions_do_not_follow_ids) {
    check_even(position_by_id);
}

TEST(neighbours_land_any_distance_apart) {
    check_even(neighbours);
}

TEST(values_of_one_row_land_independently) {
    check_even(same_row);
}

TEST(values_of_one_column_land_independently) {
    check_even(same_column);
    assert_true(combined(same_column, 1 << 20, 4) > EVEN); /* even four rounds would show */
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_is_a_bijection_with_a_true_inverse),
        cmocka_unit_test(it_holds_up_to_the_largest_length),
        cmocka_unit_test(a_strided_read_of_any_count_agrees_with_the_whole),
        cmocka_unit_test(four_values_fall_in_all_orders_equally_often),
        cmocka_unit_test(each_id_takes_each_position_equally_often),
        cmocka_unit_test(positions_do_not_follow_ids),
        cmocka_unit_test(neighbours_land_any_distance_apart),
        cmocka_unit_test(values_of_one_row_land_independently),
        cmocka_unit_test(values_of_one_column_land_independently),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

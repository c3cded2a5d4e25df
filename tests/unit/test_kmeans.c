#include <stdlib.h>

#include "base/hash.h"
#include "column/kmeans.h"
#include "column/stored.h"
#include "support/specimen.h"

/* The reference works in long double, whose range holds the square of any double. */

enum {
    MAX_DISTINCT = 2000
};

/* A specimen's distinct finite values, rising, and how often each occurs. */
typedef struct tally {
    size_t count;
    double values[MAX_DISTINCT];
    double weights[MAX_DISTINCT];
} tally;

static void take_tally(const specimen *subject, tally *distinct) {
    size_t count;
    double *sorted = specimen_sorted(subject, &count);
    distinct->count = 0;
    for (size_t i = 0; i < count; i++) {
        if (isinf(sorted[i]))
            continue;
        if (distinct->count == 0 || sorted[i] != distinct->values[distinct->count - 1]) {
            assert_true(distinct->count < MAX_DISTINCT);
            distinct->values[distinct->count] = sorted[i];
            distinct->weights[distinct->count++] = 0;
        }
        distinct->weights[distinct->count - 1]++;
    }
    free(sorted);
}

/* Welford's running sum of squares, about an origin among the values. */
typedef struct moments {
    long double origin, weight, mean, squares;
} moments;

static void add(moments *sums, double value, double weight) {
    if (sums->weight == 0)
        sums->origin = value;
    const long double step = (value - sums->origin) - sums->mean;
    const long double share = weight / (sums->weight + weight);
    sums->squares += step * step * sums->weight * share;
    sums->mean += step * share;
    sums->weight += weight;
}

/* Tries every start for the last cluster of every prefix. */
static long double least_cost(const tally *distinct, size_t clusters) {
    if (distinct->count <= clusters)
        return 0;
    const size_t row = clusters + 1;
    long double *least = malloc((distinct->count + 1) * row * sizeof *least);
    for (size_t end = 0; end <= distinct->count; end++) {
        long double *best = least + end * row;
        for (size_t used = 0; used <= clusters; used++)
            best[used] = end == 0 ? 0 : INFINITY;
        moments last = {0};
        for (size_t start = end; start-- > 0;) {
            add(&last, distinct->values[start], distinct->weights[start]);
            for (size_t used = 1; used <= clusters && last.squares < best[used]; used++) {
                const long double cost = least[start * row + used - 1] + last.squares;
                if (cost < best[used])
                    best[used] = cost;
            }
        }
    }
    const long double cost = least[distinct->count * row + clusters];
    free(least);
    return cost;
}

/* Checks that the labels make `found` rising clusters, and returns their sum of squares. */
static long double cost_of_labels(const specimen *subject, const double *labels, size_t found) {
    moments sums[BH_MAX_CLUSTERS] = {0};
    double lowest[BH_MAX_CLUSTERS] = {0};
    double highest[BH_MAX_CLUSTERS] = {0};
    for (size_t id = 0; id < subject->domain.length; id++) {
        const double value = subject->values[id];
        if (!isfinite(value)) {
            assert_true(isnan(labels[id]));
            continue;
        }
        assert_true(labels[id] >= 0 && labels[id] < (double)found);
        const size_t cluster = (size_t)labels[id];
        const bool first = sums[cluster].weight == 0;
        lowest[cluster] = first ? value : fmin(lowest[cluster], value);
        highest[cluster] = first ? value : fmax(highest[cluster], value);
        add(&sums[cluster], value, 1);
    }
    long double cost = 0;
    for (size_t cluster = 0; cluster < found; cluster++) {
        assert_true(sums[cluster].weight > 0);
        assert_true(cluster == 0 || highest[cluster - 1] < lowest[cluster]);
        cost += sums[cluster].squares;
    }
    return cost;
}

static void check(specimen *subject, size_t clusters) {
    tally distinct;
    take_tally(subject, &distinct);
    size_t found = SIZE_MAX;
    bh_column *column = bh_column_kmeans(subject->column, clusters, &found);
    assert_int_equal(found, distinct.count < clusters ? distinct.count : clusters);
    double *labels = specimen_read(column);
    const long double cost = cost_of_labels(subject, labels, found);
    const long double least = least_cost(&distinct, clusters);
    if (!(cost <= least * 1.001L && cost >= least * 0.999999L))
        fail_msg("%zu clusters of %zu values cost %Lg, and the least is %Lg", clusters,
                 distinct.count, cost, least);
    free(labels);
    bh_column_release(column);
}

static void every_shape_is_nearly_optimal(void **state) {
    (void)state;
    const size_t lengths[] = {1, 2, 11, 300};
    const size_t clusters[] = {1, 2, 3, 7, 10, 11, 40, BH_MAX_CLUSTERS};
    for (specimen_shape shape = 0; shape < SHAPE_COUNT; shape++) {
        for (size_t i = 0; i < sizeof lengths / sizeof *lengths; i++) {
            specimen *subject = specimen_new(shape, lengths[i], i);
            for (size_t j = 0; j < sizeof clusters / sizeof *clusters; j++)
                check(subject, clusters[j]);
            specimen_free(subject);
        }
    }
}

/* Few enough distinct values for the reference, but many to a bin and some very common. */
static void crowded_bins_are_nearly_optimal(void **state) {
    (void)state;
    enum {
        LENGTH = 50000
    };
    for (specimen_shape shape = 0; shape < SHAPE_COUNT; shape++) {
        specimen *subject = specimen_new(shape, LENGTH, 9);
        for (size_t id = MAX_DISTINCT; id < LENGTH; id++) {
            const double unit = bh_random_unit(3, id);
            subject->values[id] = subject->values[(size_t)(unit * unit * unit * MAX_DISTINCT)];
        }
        check(subject, 3);
        check(subject, 10);
        specimen_free(subject);
    }
}

/* Blobs of any size, width and place, which may lie within one another. */
static void random_mixtures_are_nearly_optimal(void **state) {
    (void)state;
    enum {
        TRIALS = 300,
        LENGTH = 250
    };
    for (uint64_t trial = 0; trial < TRIALS; trial++) {
        const bh_key key = bh_key_branch(11, trial);
        const uint64_t blobs = 1 + bh_random_below(key, 0, 12);
        const uint64_t octaves = UINT64_C(2) << bh_random_below(key, 1, 9);
        specimen *subject = specimen_new(SHAPE_SIGNED, LENGTH, key);
        for (size_t id = 0; id < LENGTH; id++) {
            const double unit = bh_random_unit(key, 3 + id);
            const bh_key blob = bh_key_branch(~key, (uint64_t)(unit * unit * (double)blobs));
            const int size = (int)bh_random_below(blob, 0, 2 * octaves) - (int)octaves;
            const int tightness = (int)bh_random_below(blob, 1, 60);
            const double centre = 2 * bh_random_unit(blob, 2) - 1;
            subject->values[id] = ldexp(centre + ldexp(subject->values[id], -tightness), size);
        }
        check(subject, 2 + bh_random_below(key, 2, 14));
        specimen_free(subject);
    }
}

static void close_values_are_told_apart(void **state) {
    (void)state;
    const double values[] = {1e300, nextafter(1e300, 0), 1, nextafter(1, 2), 0, -0.0, 5e-324, 1};
    const double expected[] = {5, 4, 2, 3, 0, 0, 1, 2};
    specimen *subject = specimen_of(values, sizeof values / sizeof *values);
    size_t found;
    bh_column *column = bh_column_kmeans(subject->column, 10, &found);
    assert_int_equal(found, 6);
    double *labels = specimen_read(column);
    assert_memory_equal(labels, expected, sizeof expected);
    free(labels);
    bh_column_release(column);
    for (size_t clusters = 1; clusters <= 6; clusters++)
        check(subject, clusters);
    specimen_free(subject);
}

static uint64_t digest_of_labels(uint64_t digest, bh_column *source, size_t clusters) {
    size_t found;
    bh_column *column = bh_column_kmeans(source, clusters, &found);
    double *labels = specimen_read(column);
    for (size_t id = 0; id < source->domain->length; id++)
        labels[id] = isnan(labels[id]) ? -1 : labels[id];
    digest = bh_hash(digest, labels, source->domain->length * sizeof *labels);
    free(labels);
    bh_column_release(column);
    return digest;
}

static void threads_kernels_and_storage_do_not_show(void **state) {
    (void)state;
    const specimen_shape shapes[] = {SHAPE_LOSSES, SHAPE_OFFSET, SHAPE_FEW_VALUES, SHAPE_HOLES};
    for (size_t i = 0; i < sizeof shapes / sizeof *shapes; i++) {
        specimen *subject = specimen_new(shapes[i], 600000, 1);
        const uint64_t digest = digest_of_labels(0, subject->column, 10);
        specimen_run_on(subject, 2, true);
        assert_int_equal(digest_of_labels(0, subject->column, 10), digest);
        specimen_run_on(subject, 7, false);
        bh_column *stored = bh_column_store(subject->column);
        assert_int_equal(digest_of_labels(0, stored, 10), digest);
        bh_column_release(stored);
        specimen_free(subject);
    }
}

static void both_kernel_tables_label_alike(void **state) {
    (void)state;
    for (specimen_shape shape = 0; shape < SHAPE_COUNT; shape++) {
        specimen *subject = specimen_new(shape, 1500, 1);
        for (size_t clusters = 1; clusters < 100; clusters = 3 * clusters - 1) {
            specimen_run_on(subject, 1, true);
            const uint64_t digest = digest_of_labels(0, subject->column, clusters);
            specimen_run_on(subject, 1, false);
            assert_int_equal(digest_of_labels(0, subject->column, clusters), digest);
        }
        specimen_free(subject);
    }
}

/* Plans rest on which of the nearly optimal clusterings is found. */
static void results_never_change(void **state) {
    (void)state;
    uint64_t digest = 0;
    for (specimen_shape shape = 0; shape < SHAPE_COUNT; shape++) {
        specimen *subject = specimen_new(shape, 30000, 1);
        digest = digest_of_labels(digest, subject->column, 5);
        digest = digest_of_labels(digest, subject->column, 20);
        specimen_free(subject);
    }
    assert_int_equal(digest, UINT64_C(0x894eef1e67584ce7));
}

static bool try_kmeans(specimen *subject) {
    size_t found;
    bh_column *column = bh_column_kmeans(subject->column, 4, &found);
    const bool succeeded = column != NULL;
    bh_column_release(column);
    return succeeded;
}

static void running_out_of_memory_leaks_nothing(void **state) {
    (void)state;
    specimen *subject = specimen_new(SHAPE_OFFSET, 2000, 1);
    specimen_starve(subject, try_kmeans);
    specimen_free(subject);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_shape_is_nearly_optimal),
        cmocka_unit_test(crowded_bins_are_nearly_optimal),
        cmocka_unit_test(random_mixtures_are_nearly_optimal),
        cmocka_unit_test(close_values_are_told_apart),
        cmocka_unit_test(threads_kernels_and_storage_do_not_show),
        cmocka_unit_test(both_kernel_tables_label_alike),
        cmocka_unit_test(results_never_change),
        cmocka_unit_test(running_out_of_memory_leaks_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

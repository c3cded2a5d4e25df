#include "support/specimen.h"

#include <float.h>
#include <stdlib.h>
#include <string.h>

#include "column/elementary.h"

typedef struct view {
    bh_column column;
    const double *values;
} view;

static void read_view(const bh_column *column, size_t block, double *values) {
    memcpy(values, ((const view *)column)->values + block * BH_BLOCK,
           bh_block_length(column->domain, block) * sizeof *values);
}

static const bh_column_kind view_kind = {.read = read_view};

static void *allocate(size_t size) {
    void *block = calloc(1, size + 1);
    if (!block)
        abort();
    return block;
}

static specimen *blank(size_t length) {
    specimen *subject = allocate(sizeof *subject + length * sizeof(double));
    subject->domain = bh_domain_make(&subject->heap, length, 1, false);
    view *column = bh_column_new(&subject->domain, &view_kind, sizeof *column);
    column->values = subject->values;
    subject->column = &column->column;
    return subject;
}

static double from_bits(uint64_t bits) {
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static double draw(specimen_shape shape, bh_key key) {
    const double unit = bh_random_unit(key, 0);
    const double bell = unit + bh_random_unit(key, 1) + bh_random_unit(key, 2) - 1.5;
    const uint64_t bits = bh_random_bits(key, 3);
    const double sign = bits >> 63 ? -1 : 1;
    switch (shape) {
    case SHAPE_UNIFORM:
        return unit;
    case SHAPE_LOSSES:
        return bits % 4 == 0 ? sign * 0 : (float)bh_log(1 + bh_exp(12 * bell - 4));
    case SHAPE_OUTLIERS:
        return (float)(bits % 200 == 0 ? 1e6 * unit : unit);
    case SHAPE_FAR_FLUNG:
        return bits % 100 == 0 ? 1e30 * (double)(1 + bits % 3) : bell;
    case SHAPE_OFFSET:
        return 1000 + bell * 0.001;
    case SHAPE_SIGNED:
        return bell;
    case SHAPE_BLOBS:
        return 37.3 * (double)(bits % 10) - 100 + bell * 1e-9;
    case SHAPE_FEW_VALUES:
        return (double)(bits % 7);
    case SHAPE_LAST_BITS:
        return -3 - 2 * DBL_EPSILON * (double)(bits % 500);
    case SHAPE_HUGE:
        return sign * DBL_MAX * (1 - unit / 3);
    case SHAPE_SUBNORMAL:
        return bell * 1e-318;
    case SHAPE_EVERY_SCALE:
        return from_bits(bits);
    case SHAPE_HOLES:
        return bits % 3 == 0 ? copysign(NAN, sign) : bits % 10 == 0 ? sign * INFINITY : (float)bell;
    case SHAPE_CONSTANT:
        return 0.1;
    default:
        return NAN;
    }
}

specimen *specimen_of(const double *values, size_t length) {
    specimen *subject = blank(length);
    memcpy(subject->values, values, length * sizeof *values);
    return subject;
}

specimen *specimen_new(specimen_shape shape, size_t length, bh_key key) {
    specimen *subject = blank(length);
    for (size_t id = 0; id < length; id++)
        subject->values[id] = draw(shape, bh_key_branch(key, id));
    return subject;
}

void specimen_free(specimen *subject) {
    bh_column_release(subject->column);
    assert_int_equal(subject->heap.bytes, 0);
    free(subject);
}

void specimen_run_on(specimen *subject, int threads, bool scalar_only) {
    subject->domain = bh_domain_make(&subject->heap, subject->domain.length, threads, scalar_only);
}

double *specimen_read(const bh_column *column) {
    double *values = allocate(column->domain->blocks * BH_BLOCK * sizeof *values);
    for (size_t block = 0; block < column->domain->blocks; block++)
        bh_column_read(column, block, values + block * BH_BLOCK);
    return values;
}

static int compare(const void *left, const void *right) {
    const double a = *(const double *)left;
    const double b = *(const double *)right;
    return (a > b) - (a < b);
}

double *specimen_sorted(const specimen *subject, size_t *count) {
    double *sorted = allocate(subject->domain.length * sizeof *sorted);
    *count = 0;
    for (size_t id = 0; id < subject->domain.length; id++)
        if (!isnan(subject->values[id]))
            sorted[(*count)++] = subject->values[id];
    qsort(sorted, *count, sizeof *sorted, compare);
    return sorted;
}

static bool allow_unless_due(void *countdown, size_t growth) {
    (void)growth;
    return (*(long *)countdown)-- != 0;
}

void specimen_starve(specimen *subject, bool (*attempt)(specimen *subject)) {
    const size_t bytes = subject->heap.bytes;
    long refusals = 0;
    for (;; refusals++) {
        long countdown = refusals;
        subject->heap.guard = (bh_heap_guard){allow_unless_due, &countdown};
        const bool succeeded = attempt(subject);
        subject->heap.guard = (bh_heap_guard){0};
        assert_int_equal(subject->heap.bytes, bytes);
        assert_int_equal(succeeded, countdown >= 0);
        if (succeeded)
            break;
    }
    assert_true(refusals > 0);
}

/* Seeded columns of awkward shapes, for testing selection, sorting and clustering. */
#ifndef BH_TESTS_SPECIMEN_H
#define BH_TESTS_SPECIMEN_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/random.h"
#include "column/column.h"

typedef enum specimen_shape {
    SHAPE_UNIFORM,
    SHAPE_LOSSES,      /* float32, heavy-tailed, with many zeros of both signs */
    SHAPE_OUTLIERS,    /* a few at a million times the median */
    SHAPE_FAR_FLUNG,   /* a few at 1e30 */
    SHAPE_OFFSET,      /* 1000 +- 0.001 */
    SHAPE_SIGNED,      /* a bell around 0 */
    SHAPE_BLOBS,       /* ten tight ones, far apart */
    SHAPE_FEW_VALUES,  /* 0 to 6 */
    SHAPE_LAST_BITS,   /* 500 doubles in a row */
    SHAPE_HUGE,        /* of both signs, so that even differences overflow */
    SHAPE_SUBNORMAL,   /* so that squares vanish */
    SHAPE_EVERY_SCALE, /* any bits at all */
    SHAPE_HOLES,       /* with missing and infinite values */
    SHAPE_CONSTANT,
    SHAPE_ALL_MISSING,
    SHAPE_COUNT
} specimen_shape;

/* A column that reads `values`, with a heap and a domain of its own. */
typedef struct specimen {
    bh_heap heap;
    bh_domain domain;
    bh_column *column;
    double values[];
} specimen;

specimen *specimen_of(const double *values, size_t length);
specimen *specimen_new(specimen_shape shape, size_t length, bh_key key);

/* Fails the test if anything is left on the heap. */
void specimen_free(specimen *subject);

void specimen_run_on(specimen *subject, int threads, bool scalar_only);

/* A column's values, and those of a specimen that are not missing, rising. Free them with free. */
double *specimen_read(const bh_column *column);
double *specimen_sorted(const specimen *subject, size_t *count);

/* Refuses each of `attempt`'s allocations in turn. It must report each failure and leak nothing. */
void specimen_starve(specimen *subject, bool (*attempt)(specimen *subject));

#endif

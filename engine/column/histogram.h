/* A histogram of a column's finite values, which can be made finer where that is needed. All its
 * sums are exact integers, so they are the same in any order and at any thread count. */
#ifndef BH_COLUMN_HISTOGRAM_H
#define BH_COLUMN_HISTOGRAM_H

#include "column/column.h"

typedef struct bh_bin {
    double min; /* both are values that occur, and they share a binade */
    double max;
    double count;
    double lean; /* the mean's place, from 0 at min to 1 at max */
    bool split;  /* for the caller to set, on bins with more than one distinct value */
} bh_bin;

typedef struct bh_histogram {
    bh_bin *bins; /* rising, and none is empty; the caller frees them with bh_free */
    size_t count;
} bh_histogram;

/* Each of these reads the column once. When memory runs out they return false and change
 * nothing. */
bool bh_histogram_build(bh_histogram *histogram, const bh_column *column);

/* Replaces each bin that is marked `split` by two or more narrower ones. */
bool bh_histogram_refine(bh_histogram *histogram, const bh_column *column);

#endif

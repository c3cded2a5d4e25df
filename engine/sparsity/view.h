/* Passes over arrays of the host's, one for each tensor of a mask, as if they were one. */
#ifndef BH_SPARSITY_VIEW_H
#define BH_SPARSITY_VIEW_H

#include "column/column.h"
#include "sparsity/weight_mask.h"

typedef struct bh_loan {
    void *values;
    bh_dtype dtype;
} bh_loan;

/* The values as a borrowed column, which is missing where the mask has pruned. Neither the mask
 * nor the loans may change while it lasts. */
bh_column *bh_view_column(const bh_weight_mask *mask, const bh_loan *loans);

/* Each weight's tensor, counted from 1. */
bh_column *bh_view_tensor_numbers(const bh_weight_mask *mask);

/* The id of the first remaining value that is NaN, or SIZE_MAX. */
size_t bh_view_find_nan(const bh_weight_mask *mask, const bh_loan *loans);

/* Zeroes the values that are not in `kept`. Returns the largest magnitude of those that the mask
 * still had, or 0 of none. */
double bh_view_cut(const bh_weight_mask *mask, const bh_loan *loans, const bh_mask *kept);

#endif

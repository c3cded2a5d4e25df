/* Reductions over the values of a column that are not missing. */
#ifndef BH_COLUMN_SUMMARY_H
#define BH_COLUMN_SUMMARY_H

#include "column/column.h"

typedef struct bh_summary {
    size_t count;
    double sum;
    double min; /* these three are NaN when the count is 0 */
    double max;
    double mean; /* within [min, max], so the mean of equal values is that value */
} bh_summary;

bh_summary bh_column_summarize(const bh_column *column);

#endif

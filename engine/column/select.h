/* Order statistics over the values of a column that are not missing. They stream the column a few
 * times, and never copy it. -0 equals +0. */
#ifndef BH_COLUMN_SELECT_H
#define BH_COLUMN_SELECT_H

#include "column/column.h"
#include "column/mask.h"

/* Interpolates linearly, as NumPy does, for each level in [0, 1]; NaN if there are no values.
 * Returns false when memory runs out. */
bool bh_column_quantiles(const bh_column *column, const double *levels, size_t count,
                         double *quantiles);

/* The `count` highest values (all, if there are fewer), with ties broken at random. */
bh_mask *bh_column_top(const bh_column *column, size_t count, bh_key key);

#endif

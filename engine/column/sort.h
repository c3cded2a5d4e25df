/* Putting samples in the order of a column's values. Ties break at random, unless the domain has
 * them by id, and -0 equals +0. */
#ifndef BH_COLUMN_SORT_H
#define BH_COLUMN_SORT_H

#include "column/column.h"
#include "column/mask.h"

/* The ids of `members`, lowest value first and missing ones last; NULL when memory runs out. The
 * caller frees them with bh_free. */
uint32_t *bh_column_sort(const bh_column *column, const bh_mask *members, bh_key key);

/* Each value's place in that order, from 0. A missing value stays missing. */
bh_column *bh_column_rank(const bh_column *column, bh_key key);

#endif

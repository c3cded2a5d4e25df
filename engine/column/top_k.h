/* The highest values of a column, with ties going to the lower id. Unlike select.h, this counts in
 * 64 bits, and nearly always reads the column only once. */
#ifndef BH_COLUMN_TOP_K_H
#define BH_COLUMN_TOP_K_H

#include "column/column.h"
#include "column/mask.h"

/* The `count` highest values that are not missing (all, if there are fewer). */
bh_mask *bh_column_top_k(const bh_column *column, size_t count);

/* The ids from the end of the run before, or from 0, up to `end`, and how many of them to take. */
typedef struct bh_quota {
    size_t end;
    size_t count;
} bh_quota;

/* Likewise, within each of some runs of ids. */
bh_mask *bh_column_top_k_each(const bh_column *column, const bh_quota *quotas, size_t runs);

#endif

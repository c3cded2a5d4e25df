/* One-dimensional k-means. */
#ifndef BH_COLUMN_KMEANS_H
#define BH_COLUMN_KMEANS_H

#include "column/column.h"

enum {
    BH_MAX_CLUSTERS = 256
};

/* Each value's cluster, numbered from 0 by rising value; missing where the value is missing or
 * infinite. Deterministic, and within 0.1% of the least sum of squares. *found is the number of
 * clusters: `clusters` (1 to BH_MAX_CLUSTERS), or the number of distinct values if that is less. */
bh_column *bh_column_kmeans(bh_column *column, size_t clusters, size_t *found);

#endif

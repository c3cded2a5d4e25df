/* Exact k-means for a modest number of weighted points on a line. */
#ifndef BH_COLUMN_PARTITION_H
#define BH_COLUMN_PARTITION_H

#include "base/heap.h"

/* Points come in rising order. Gaps keep their precision where positions would not. */
typedef struct bh_point {
    double gap; /* from the point before */
    double weight;
} bh_point;

/* Cuts the points into `parts` runs (1 to `count`) with the least sum of squares about their
 * means, which it writes to *cost. Unless `starts` is NULL, writes each run's first point there.
 * Returns false when memory runs out. */
bool bh_partition(bh_heap *heap, const bh_point *points, size_t count, size_t parts, double *cost,
                  size_t *starts);

#endif

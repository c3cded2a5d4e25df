/* Statistics, ranks and sampling within groups: classes, clusters, the last plan's batches. */
#ifndef BH_COLUMN_GROUP_H
#define BH_COLUMN_GROUP_H

#include "column/mask.h"
#include "column/stored.h"

/* Group numbers index a table, so they must be below this or below the number of samples. */
enum {
    BH_ALWAYS_ALLOWED_GROUPS = 1 << 20
};

/* A sample's group is a whole number from 0, or missing for none. */
typedef struct bh_groups {
    bh_stored *numbers; /* borrowed */
    size_t count;       /* one past the highest number */
} bh_groups;

/* Views an array in its narrowest type as groups. Returns false if its values are no such numbers.
 */
bool bh_groups_view(bh_stored *numbers, bh_groups *groups);

typedef enum bh_group_statistic {
    BH_GROUP_COUNT,
    BH_GROUP_SUM,
    BH_GROUP_MEAN
} bh_group_statistic;

/* For each sample, a statistic of the values in its group that are not missing. It is missing for
 * a sample with no group, as is the mean of no values. The mean of equal values is that value, if
 * they are within the range of a float. */
bh_column *bh_column_by_group(const bh_column *column, bh_groups groups,
                              bh_group_statistic statistic);

/* Each value's place within its group, from 0, in the order of bh_column_sort. It is missing for a
 * missing value, and for a sample with no group. */
bh_column *bh_column_rank_by_group(const bh_column *column, bh_groups groups, bh_key key);

/* How many of the mask's members each group has, as a bh_alloc block. */
uint32_t *bh_mask_count_by_group(const bh_mask *mask, bh_groups groups);

/* In each group, exactly bh_share(fraction, members) of its members, uniformly at random. */
bh_mask *bh_mask_sample_by_group(const bh_mask *mask, bh_groups groups, double fraction,
                                 bh_key key);

#endif

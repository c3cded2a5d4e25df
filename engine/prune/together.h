/* The collective steps of a pruner. Those that take a status vote on it: it is how this rank has
 * fared since the last vote, and they return how the team has. */
#ifndef BH_PRUNE_TOGETHER_H
#define BH_PRUNE_TOGETHER_H

#include "prune/pruner.h"

/* That all have the same settings and policy, and that each shard has a rank. */
bh_status bh_together_open(bh_pruner *pruner, bh_status status);

/* That all stand at the same place of the same run. */
bh_status bh_together_stand(bh_pruner *pruner, bh_occasion occasion, bh_status status);

/* The one large exchange: afterwards each rank has every rank's reports. It follows a vote on
 * bh_placement_prepare_merge, and needs one itself, since a GPU can fail on one rank alone. */
bh_status bh_together_merge_reports(bh_pruner *pruner);

#endif

/* How few packs are possible. */
#ifndef BH_PACK_BOUND_H
#define BH_PACK_BOUND_H

#include "pack/packs.h"

/* For a lot none of whose pieces exceeds the limit. */
int64_t bh_lower_bound(const bh_piece *pieces, bh_lot lot);

#endif

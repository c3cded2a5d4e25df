/* The ways to make packs. Each takes a shuffled lot, none of whose pieces exceeds the limit. */
#ifndef BH_PACK_METHODS_H
#define BH_PACK_METHODS_H

#include "pack/packs.h"

/* Returns false when memory runs out. */
bool bh_pack_tight(bh_packs *packs, bh_lot lot);

void bh_pack_isf(bh_packs *packs, bh_lot lot);

#endif

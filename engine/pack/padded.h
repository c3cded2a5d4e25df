/* Ordinary batches, each padded to its longest sample. They pass for packs. */
#ifndef BH_PACK_PADDED_H
#define BH_PACK_PADDED_H

#include "pack/layout.h"
#include "pack/ranking.h"

/* Makes batches of all `count` pieces, which are shuffled. Returns false when memory runs out. */
bool bh_pack_padded(bh_packs *packs, size_t count, const bh_recipe *recipe);

/* Deals one step's samples anew, the longest first, each to the lightest batch that is short of
 * its former size. `scratch` is for ranking as many as the step has samples and batches. */
void bh_deal_samples(bh_packs *packs, const size_t *slots, size_t ranks, bh_ranked *scratch);

/* What a batch costs: its size times its longest sample. */
int64_t bh_padded_tokens(const bh_pack *batch, const bh_piece *pieces);

#endif

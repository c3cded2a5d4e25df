/* Making the number of packs a multiple of a step's, by splitting some. */
#ifndef BH_PACK_SPLIT_H
#define BH_PACK_SPLIT_H

#include "pack/layout.h"

/* Adds the packs that are lacking. With `apart`, each group gets whole steps of its own, except
 * those that it marks in `pooled`, which have whole steps among them. Without, it marks all. Only
 * if every pack is down to one piece does it add empty ones. Returns false when memory runs out. */
bool bh_split_to_whole_steps(bh_packs *packs, const bh_recipe *recipe, bool apart, bool *pooled);

#endif

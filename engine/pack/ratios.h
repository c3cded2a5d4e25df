/* What a schedule loses to padding, and to ranks that wait for each other. */
#ifndef BH_PACK_RATIOS_H
#define BH_PACK_RATIOS_H

#include "pack/layout.h"

/* What one rank pays in one step, for the packs that its slots name: padding counts. */
bh_load bh_cost_of(const bh_packs *packs, const size_t *slots, const bh_recipe *recipe);

/* Fills in the summary's three ratios. */
void bh_measure_ratios(const bh_packs *packs, const size_t *slots, const bh_recipe *recipe,
                       bh_packing *summary);

#endif

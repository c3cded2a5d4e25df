#include "pack/ratios.h"

#include "pack/padded.h"

bh_load bh_cost_of(const bh_packs *packs, const size_t *slots, const bh_recipe *recipe) {
    const bh_pack *first = &packs->list[slots[0]];
    if (recipe->method == BH_PACK_PADDED)
        return (bh_load){bh_padded_tokens(first, packs->pieces), first->load.tiles};
    bh_load longest = {0};
    int64_t tiles = 0;
    for (size_t part = 0; part < recipe->parts; part++) {
        longest = bh_load_peak(longest, packs->list[slots[part]].load);
        tiles += packs->list[slots[part]].load.tiles;
    }
    return (bh_load){longest.tokens * (int64_t)recipe->parts, tiles};
}

static double share_lost(double used, double paid) {
    return paid > 0 ? (paid - used) / paid : 0;
}

void bh_measure_ratios(const bh_packs *packs, const size_t *slots, const bh_recipe *recipe,
                       bh_packing *summary) {
    const size_t width = bh_recipe_width(recipe), steps = packs->count / width;
    const double ranks = (double)recipe->ranks;
    double used = 0, paid = 0, token_dist = 0, tile_dist = 0;
    for (size_t step = 0; step < steps; step++) {
        bh_load peak = {0}, total = {0};
        for (size_t slot = step * width; slot < (step + 1) * width; slot += recipe->parts) {
            bh_packs_look_ahead(packs, slots, slot);
            const bh_load cost = bh_cost_of(packs, slots + slot, recipe);
            peak = bh_load_peak(peak, cost);
            total = bh_load_plus(total, cost);
        }
        token_dist += share_lost((double)total.tokens, ranks * (double)peak.tokens);
        tile_dist += share_lost((double)total.tiles, ranks * (double)peak.tiles);
        paid += (double)total.tokens;
    }
    for (size_t i = 0; i < packs->count; i++)
        used += (double)packs->list[i].load.tokens;
    summary->pad_ratio = share_lost(used, paid);
    summary->token_dist_ratio = steps ? token_dist / (double)steps : 0;
    summary->tile_dist_ratio = steps ? tile_dist / (double)steps : 0;
}

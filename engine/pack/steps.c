#include "pack/steps.h"

#include "base/smaller.h"
#include "pack/layout.h"
#include "pack/methods.h"
#include "pack/ranking.h"
#include "pack/trade.h"

/* ---- Splitting packs until they make whole steps --------------------------------------------- */

typedef struct tally {
    size_t packs;
    size_t pieces;
} tally;

static size_t lacking(tally held, size_t width) {
    return (width - held.packs % width) % width;
}

static bool can_fill(tally held, size_t width) {
    return held.packs + lacking(held, width) <= held.pieces;
}

/* Pools the groups with too few pieces to fill their last step, and as many others as it takes. */
static void choose_pool(const tally *tallies, size_t groups, size_t width, bool apart,
                        bool *pooled) {
    tally pool = {0};
    for (int pass = 0; pass < 2; pass++)
        for (size_t group = 0; group < groups; group++) {
            const bool needed =
                pass ? !can_fill(pool, width) : !apart || !can_fill(tallies[group], width);
            if (needed && !pooled[group]) {
                pooled[group] = true;
                pool =
                    (tally){pool.packs + tallies[group].packs, pool.pieces + tallies[group].pieces};
            }
        }
}

/* Deals a pack's pieces in turn among itself and `extra` new packs. */
static void split(bh_packs *packs, bh_pack *pack, size_t extra) {
    bh_pack whole = *pack, *others = packs->list + packs->count;
    *pack = (bh_pack){.head = BH_NO_PIECE, .group = whole.group};
    for (size_t i = 0; i < extra; i++)
        bh_packs_begin(packs, whole.group);
    for (size_t turn = 0; whole.count; turn = (turn + 1) % (extra + 1))
        bh_pack_add(turn ? &others[turn - 1] : pack, packs->pieces,
                    bh_pack_pop(&whole, packs->pieces));
}

/* The lightest packs that can be split are spread over one step, or over more if they must be.
 * Returns how many packs are still lacking. */
static size_t split_lightest(bh_packs *packs, bh_ranked *lightest, size_t count, size_t lack,
                             size_t width) {
    size_t donors = 0, spare = 0;
    for (size_t i = 0; lack && i < count && (donors + lack < width || spare < lack); i++) {
        const bh_pack *pack = &packs->list[lightest[i].index];
        if (pack->count > 1) {
            spare += pack->count - 1;
            lightest[donors++] = (bh_ranked){pack->count, lightest[i].index};
        }
    }
    bh_ranked *donor = lightest;
    for (size_t left = donors; left > 0; left--, donor++) {
        spare -= donor->key - 1;
        const size_t needed = lack > spare ? lack - spare : 0;
        const size_t extra =
            bh_smaller(donor->key - 1, needed > lack / left ? needed : lack / left);
        split(packs, &packs->list[donor->index], extra);
        lack -= extra;
    }
    return lack;
}

static void split_each_class(bh_packs *packs, const bool *pooled, size_t width, bh_ranked *ranked) {
    const size_t count = packs->count;
    for (size_t i = 0; i < count; i++) {
        const bh_pack *pack = &packs->list[i];
        const uint64_t class = pooled[pack->group] ? 0 : pack->group + 1;
        ranked[i] = (bh_ranked){class << 32 | bh_smaller((size_t)pack->load.tokens, UINT32_MAX), i};
    }
    bh_rank(ranked, count);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && ranked[end].key >> 32 == ranked[first].key >> 32)
            end++;
        const uint32_t group = packs->list[ranked[first].index].group;
        const size_t lack = lacking((tally){.packs = end - first}, width);
        for (size_t empty = split_lightest(packs, ranked + first, end - first, lack, width);
             empty > 0; empty--)
            bh_packs_begin(packs, group);
    }
}

/* Adds the packs that are lacking. With `apart`, each group gets whole steps of its own, except
 * those that it marks in `pooled`, which have whole steps among them. Without, it marks all. Only
 * if every pack is down to one piece does it add empty ones. Returns false when memory runs out. */
static bool split_to_whole_steps(bh_packs *packs, const bh_recipe *recipe, bool apart,
                                 bool *pooled) {
    tally *tallies = bh_alloc_zeroed(packs->heap, recipe->groups * sizeof *tallies);
    bh_ranked *ranked = bh_alloc(packs->heap, 2 * packs->count * sizeof *ranked);
    const bool ready = tallies && ranked;
    if (ready) {
        for (size_t i = 0; i < packs->count; i++) {
            tallies[packs->list[i].group].packs++;
            tallies[packs->list[i].group].pieces += packs->list[i].count;
        }
        choose_pool(tallies, recipe->groups, bh_recipe_width(recipe), apart, pooled);
        split_each_class(packs, pooled, bh_recipe_width(recipe), ranked);
    }
    bh_free(ranked);
    bh_free(tallies);
    return ready;
}

/* ---- Arranging them -------------------------------------------------------------------------- */

typedef struct arrangement {
    bh_packs *packs;
    const bh_recipe *recipe;
    size_t *slots;
    bh_ranked *scratch;
} arrangement;

static void shuffle_runs(bh_draws *draws, size_t *slots, size_t runs, size_t length) {
    bh_shuffle(draws, slots, runs, length * sizeof *slots);
}

/* ---- Like with like -------------------------------------------------------------------------- */

/* Numbers of tiles that differ by under 1/64 may share a band. It fits 12 bits. */
static uint64_t band_of(int64_t tiles) {
    const int shift = tiles < 128 ? 0 : 57 - __builtin_clzll((uint64_t)tiles);
    return (uint64_t)(64 * (int64_t)shift + (tiles >> shift));
}

/* By group, then by tiles, and then by tokens: up in one band and down in the next, so that a step
 * across two bands is still even in tokens. */
static void sort_by_load(const arrangement *self, const bool *pooled) {
    const size_t count = self->packs->count;
    for (size_t slot = 0; slot < count; slot++) {
        bh_packs_look_ahead(self->packs, self->slots, slot);
        const bh_pack *pack = &self->packs->list[self->slots[slot]];
        const int64_t cost = self->recipe->method == BH_PACK_PADDED
                                 ? bh_padded_tokens(pack, self->packs->pieces)
                                 : pack->load.tokens;
        const uint64_t tokens = bh_smaller((size_t)cost, UINT32_MAX);
        const uint64_t class = (uint64_t)pooled[pack->group] << 16 | pack->group;
        const uint64_t band = band_of(pack->load.tiles);
        self->scratch[slot] = (bh_ranked){class << 44 | band << 32 | tokens, self->slots[slot]};
    }
    bh_rank(self->scratch, count);
    bool down = false;
    for (size_t first = 0, end = 0; first < count; first = end, down = !down) {
        while (end < count && self->scratch[end].key >> 32 == self->scratch[first].key >> 32)
            end++;
        for (size_t i = first; i < end; i++)
            self->slots[i] = self->scratch[down ? first + end - 1 - i : i].index;
    }
}

/* ---- The longest to the lightest ------------------------------------------------------------- */

static bool deal_packs(const arrangement *self) {
    const size_t ranks = self->recipe->ranks, parts = self->recipe->parts;
    uint64_t *had = bh_alloc_zeroed(self->packs->heap, ranks * sizeof *had);
    size_t *dealt = bh_alloc(self->packs->heap, ranks * parts * sizeof *dealt);
    bh_ranked *takers = bh_alloc(self->packs->heap, 2 * ranks * sizeof *takers);
    const bool ready = had && dealt && takers;
    for (size_t first = 0; ready && first < self->packs->count; first += ranks * parts) {
        size_t *step = self->slots + first;
        for (size_t rank = 0; rank < ranks; rank++) {
            const bh_load cost = bh_cost_of(self->packs, step + rank * parts, self->recipe);
            self->scratch[rank] = (bh_ranked){(uint64_t)cost.tokens, rank};
            takers[rank] = (bh_ranked){had[rank], rank};
        }
        bh_rank(self->scratch, ranks);
        bh_rank(takers, ranks);
        for (size_t i = 0; i < ranks; i++) {
            const bh_ranked item = self->scratch[ranks - 1 - i];
            had[takers[i].index] += item.key;
            for (size_t part = 0; part < parts; part++)
                dealt[takers[i].index * parts + part] = step[item.index * parts + part];
        }
        for (size_t slot = 0; slot < ranks * parts; slot++)
            step[slot] = dealt[slot];
    }
    bh_free(takers);
    bh_free(dealt);
    bh_free(had);
    return ready;
}

static bool deal_samples(const arrangement *self) {
    const size_t ranks = self->recipe->ranks;
    size_t samples = 0;
    for (size_t i = 0; i < self->packs->count; i++)
        samples += self->packs->list[i].count;
    const size_t most = bh_smaller(samples, ranks * self->recipe->batch_size);
    bh_ranked *scratch = bh_alloc(self->packs->heap, (ranks + 2 * most) * sizeof *scratch);
    if (!scratch)
        return false;
    for (size_t first = 0; first < self->packs->count; first += ranks)
        bh_deal_samples(self->packs, self->slots + first, ranks, scratch);
    bh_free(scratch);
    return true;
}

/* ---- The orders ------------------------------------------------------------------------------ */

static bool arrange(const arrangement *self, const bool *pooled) {
    const bh_recipe *recipe = self->recipe;
    const size_t count = self->packs->count, width = bh_recipe_width(recipe);
    bh_draws *draws = &self->packs->draws;
    for (size_t slot = 0; slot < count; slot++)
        self->slots[slot] = slot;
    shuffle_runs(draws, self->slots, count, 1);
    if (recipe->order == BH_ORDER_GROUP_RANDOM || recipe->parts > 1)
        sort_by_load(self, pooled);

    if (recipe->order == BH_ORDER_GROUP_RANDOM) {
        for (size_t first = 0; first < count; first += width) {
            for (size_t slot = first; slot < first + width; slot++)
                bh_packs_look_ahead(self->packs, self->slots, slot);
            if (recipe->method == BH_PACK_TIGHT)
                bh_level(self->packs, self->slots + first, width, recipe->limits, self->scratch);
            shuffle_runs(draws, self->slots + first, recipe->ranks, recipe->parts);
        }
        shuffle_runs(draws, self->slots, count / width, width);
        return true;
    }
    if (recipe->parts > 1)
        shuffle_runs(draws, self->slots, count / recipe->parts, recipe->parts);
    if (recipe->order == BH_ORDER_RANDOM)
        return true;
    return recipe->method == BH_PACK_PADDED ? deal_samples(self) : deal_packs(self);
}

size_t *bh_arrange_steps(bh_packs *packs, const bh_recipe *recipe) {
    arrangement self = {packs, recipe, NULL, NULL};
    bool *pooled = bh_alloc_zeroed(packs->heap, recipe->groups * sizeof *pooled);
    if (pooled &&
        split_to_whole_steps(packs, recipe, recipe->order == BH_ORDER_GROUP_RANDOM, pooled)) {
        self.slots = bh_alloc(packs->heap, packs->count * sizeof *self.slots);
        self.scratch = bh_alloc(packs->heap, 2 * packs->count * sizeof *self.scratch);
    }
    if (!self.slots || !self.scratch || !arrange(&self, pooled)) {
        bh_free(self.slots);
        self.slots = NULL;
    }
    bh_free(self.scratch);
    bh_free(pooled);
    return self.slots;
}

/* ---- What a schedule loses to padding, and to ranks that wait -------------------------------- */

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

#include "pack/steps.h"

#include "base/smaller.h"
#include "pack/padded.h"
#include "pack/ratios.h"
#include "pack/split.h"
#include "pack/trade.h"

typedef struct arrangement {
    bh_packs *packs;
    const bh_recipe *recipe;
    size_t *slots;
    bh_ranked *scratch;
} arrangement;

static void shuffle_runs(bh_dice *dice, size_t *slots, size_t runs, size_t length) {
    bh_shuffle(dice, slots, runs, length * sizeof *slots);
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
    bh_dice *dice = &self->packs->dice;
    for (size_t slot = 0; slot < count; slot++)
        self->slots[slot] = slot;
    shuffle_runs(dice, self->slots, count, 1);
    if (recipe->order == BH_ORDER_GROUP_RANDOM || recipe->parts > 1)
        sort_by_load(self, pooled);

    if (recipe->order == BH_ORDER_GROUP_RANDOM) {
        for (size_t first = 0; first < count; first += width) {
            for (size_t slot = first; slot < first + width; slot++)
                bh_packs_look_ahead(self->packs, self->slots, slot);
            if (recipe->method == BH_PACK_TIGHT)
                bh_level(self->packs, self->slots + first, width, recipe->limits, self->scratch);
            shuffle_runs(dice, self->slots + first, recipe->ranks, recipe->parts);
        }
        shuffle_runs(dice, self->slots, count / width, width);
        return true;
    }
    if (recipe->parts > 1)
        shuffle_runs(dice, self->slots, count / recipe->parts, recipe->parts);
    if (recipe->order == BH_ORDER_RANDOM)
        return true;
    return recipe->method == BH_PACK_PADDED ? deal_samples(self) : deal_packs(self);
}

size_t *bh_arrange_steps(bh_packs *packs, const bh_recipe *recipe) {
    arrangement self = {packs, recipe, NULL, NULL};
    bool *pooled = bh_alloc_zeroed(packs->heap, recipe->groups * sizeof *pooled);
    if (pooled &&
        bh_split_to_whole_steps(packs, recipe, recipe->order == BH_ORDER_GROUP_RANDOM, pooled)) {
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

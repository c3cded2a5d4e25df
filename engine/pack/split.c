#include "pack/split.h"

#include "base/smaller.h"
#include "pack/ranking.h"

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

bool bh_split_to_whole_steps(bh_packs *packs, const bh_recipe *recipe, bool apart, bool *pooled) {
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

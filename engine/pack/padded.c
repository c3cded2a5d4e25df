#include "pack/methods.h"

bool bh_pack_padded(bh_packs *packs, size_t count, const bh_recipe *recipe) {
    bh_ranked *ranked = NULL;
    if (recipe->order == BH_ORDER_GROUP_RANDOM) {
        ranked = bh_alloc(packs->heap, 2 * count * sizeof *ranked);
        if (!ranked)
            return false;
        for (size_t i = 0; i < count; i++)
            ranked[i] = (bh_ranked){packs->pieces[i].tokens, i};
        bh_rank(ranked, count);
    }
    for (size_t first = 0; first < count; first += recipe->batch_size) {
        bh_pack *batch = bh_packs_begin(packs, 0);
        for (size_t i = first; i < count && batch->count < recipe->batch_size; i++)
            bh_pack_add(batch, packs->pieces, ranked ? ranked[i].index : i);
    }
    bh_free(ranked);
    return true;
}

void bh_deal_samples(bh_packs *packs, const size_t *slots, size_t ranks, bh_ranked *scratch) {
    bh_ranked *open = scratch, *samples = scratch + ranks; /* a batch's key is its former size */
    size_t count = 0, open_count = 0;
    for (size_t rank = 0; rank < ranks; rank++) {
        bh_pack *batch = &packs->list[slots[rank]];
        if (batch->count)
            open[open_count++] = (bh_ranked){batch->count, slots[rank]};
        while (batch->count) {
            const uint32_t piece = bh_pack_pop(batch, packs->pieces);
            samples[count++] = (bh_ranked){packs->pieces[piece].tokens, piece};
        }
    }
    bh_rank(samples, count);
    while (count > 0) {
        size_t lightest = 0;
        for (size_t i = 1; i < open_count; i++)
            if (packs->list[open[i].index].load.tokens <
                packs->list[open[lightest].index].load.tokens)
                lightest = i;
        bh_pack *batch = &packs->list[open[lightest].index];
        bh_pack_add(batch, packs->pieces, samples[--count].index);
        if (batch->count == open[lightest].key)
            open[lightest] = open[--open_count];
    }
}

int64_t bh_padded_tokens(const bh_pack *batch, const bh_piece *pieces) {
    uint32_t longest = 0;
    for (uint32_t at = batch->head; at != BH_NO_PIECE; at = pieces[at].next)
        longest = pieces[at].tokens > longest ? pieces[at].tokens : longest;
    return (int64_t)longest * batch->count;
}

#include "pack/piece_pool.h"

enum {
    SHARE_BINS = 1024
};

bool bh_piece_pool_open(bh_piece_pool *pool, const bh_packs *packs, size_t room) {
    *pool = (bh_piece_pool){
        .pieces = packs->pieces,
        .slots = bh_alloc(packs->heap, room * sizeof(bh_pool_slot)),
        .scratch = bh_alloc(packs->heap, 2 * (room + 1) * sizeof(bh_ranked)),
        .storage =
            bh_alloc(packs->heap, bh_size_index_words(BH_POOL_INDEXES, room) * sizeof(uint32_t)),
    };
    return pool->slots && pool->scratch && pool->storage;
}

void bh_piece_pool_close(bh_piece_pool *pool) {
    bh_free(pool->storage);
    bh_free(pool->scratch);
    bh_free(pool->slots);
}

/* Gives each piece an index, so that the indexes hold about equal loads. */
static void split_by_token_share(bh_piece_pool *pool, const bh_piece *pieces, size_t count) {
    const double tokens_per_tile = (double)pool->load.tokens / (double)pool->load.tiles;
    double loads[SHARE_BINS + 1] = {0}, total = 1;
    for (size_t i = 0; i < count; i++) {
        const double size = pieces[i].tokens + tokens_per_tile * pieces[i].tiles + 1;
        const uint16_t bin = (uint16_t)(SHARE_BINS * (pieces[i].tokens / size));
        pool->slots[i].index = bin;
        loads[bin] += size;
        total += size;
    }
    uint16_t index_of[SHARE_BINS + 1];
    double before = 0;
    for (size_t bin = 0; bin <= SHARE_BINS; bin++) {
        const uint16_t index = (uint16_t)(BH_POOL_INDEXES * (before + loads[bin] / 2) / total);
        index_of[bin] = index < BH_POOL_INDEXES ? index : BH_POOL_INDEXES - 1;
        before += loads[bin];
    }
    for (size_t i = 0; i < count; i++)
        pool->slots[i].index = index_of[pool->slots[i].index];
}

static uint32_t *fill_index(bh_piece_pool *pool, bh_piece_run run, size_t index,
                            uint32_t *storage) {
    bh_ranked *ranked = pool->scratch;
    size_t count = 0;
    for (size_t i = 0; i < run.count; i++) {
        ranked[count].index = run.first + i;
        count += pool->slots[i].index == index;
    }
    bh_load load = {0};
    for (size_t i = 0; i < count; i++)
        load = bh_load_plus(load, bh_load_of(&pool->pieces[ranked[i].index]));
    const bh_shares shares = bh_shares_of(load, run.limit);
    const bool by_tiles = shares.tiles > shares.tokens;
    for (size_t i = 0; i < count; i++)
        ranked[i].key = bh_size_index_key(by_tiles, &pool->pieces[ranked[i].index]);
    bh_rank(ranked, count);
    for (size_t place = 0; place < count; place++)
        pool->slots[ranked[place].index - run.first].place = (uint16_t)place;
    return bh_size_index_fill(&pool->indexes[index], by_tiles, ranked, count, storage);
}

void bh_piece_pool_fill(bh_piece_pool *pool, bh_piece_run run) {
    const bh_piece *pieces = pool->pieces + run.first;
    pool->left = run.count;
    pool->next_slot = 0;
    pool->load = (bh_load){0};
    for (size_t i = 0; i < run.count; i++) {
        pool->load = bh_load_plus(pool->load, bh_load_of(&pieces[i]));
        pool->slots[i].index = 0;
    }
    pool->index_count = pool->load.tiles > run.limit.tiles ? BH_POOL_INDEXES : 1;
    if (pool->index_count > 1)
        split_by_token_share(pool, pieces, run.count);
    uint32_t *storage = pool->storage;
    for (size_t index = 0; index < pool->index_count; index++)
        storage = fill_index(pool, run, index, storage);
}

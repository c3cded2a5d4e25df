/* A pool is a few thousand pieces that wait for a pack, few enough to stay in the cache. They are
 * split among size indexes by their share of tokens: from those that are mostly tiles to those that
 * are mostly tokens. */
#ifndef BH_PACK_PIECE_POOL_H
#define BH_PACK_PIECE_POOL_H

#include "pack/size_index.h"

enum {
    /* Of 2, 3, 5 and 8, this made the fewest packs over 15 shapes of data, and more are slower. */
    BH_POOL_INDEXES = 3,
    BH_POOL_ROOM = BH_INDEX_ROOM
};

typedef struct bh_pool_slot {
    uint16_t index;
    uint16_t place;
} bh_pool_slot;

typedef struct bh_piece_pool {
    bh_piece *pieces;
    bh_size_index indexes[BH_POOL_INDEXES];
    size_t index_count;
    size_t left;
    bh_load load; /* of those left */

    bh_pool_slot *slots; /* in the run's order, which is random */
    size_t next_slot;    /* those before it are taken */
    bh_ranked *scratch;  /* for ranking one more than the pool's room */
    uint32_t *storage;
} bh_piece_pool;

/* Returns false when memory runs out. Close the pool either way. */
bool bh_piece_pool_open(bh_piece_pool *pool, const bh_packs *packs, size_t room);
void bh_piece_pool_close(bh_piece_pool *pool);

/* Replaces what it holds. */
void bh_piece_pool_fill(bh_piece_pool *pool, bh_piece_run run);

/* A random piece, which stays the same until it is taken. There must be one left. */
static inline bh_pool_slot bh_piece_pool_any(bh_piece_pool *pool) {
    for (;; pool->next_slot++) {
        const bh_pool_slot at = pool->slots[pool->next_slot];
        if (bh_size_index_has(&pool->indexes[at.index], at.place))
            return at;
    }
}

static inline bh_load bh_piece_pool_load(const bh_piece_pool *pool, bh_pool_slot at) {
    return bh_size_index_load(&pool->indexes[at.index], at.place);
}

static inline void bh_piece_pool_take(bh_piece_pool *pool, bh_pool_slot at, bh_pack *pack) {
    bh_size_index *index = &pool->indexes[at.index];
    pool->load = bh_load_minus(pool->load, bh_piece_pool_load(pool, at));
    pool->left--;
    bh_size_index_take(index, at.place);
    bh_pack_add(pack, pool->pieces, index->pieces[at.place]);
}

#endif

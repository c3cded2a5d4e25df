/* A stock is a few thousand pieces that wait for a pack, few enough to stay in the cache. They are
 * shelved by slant: from those that are mostly tiles to those that are mostly tokens. */
#ifndef BH_PACK_STOCK_H
#define BH_PACK_STOCK_H

#include "pack/shelf.h"

enum {
    /* Of 2, 3, 5 and 8, this made the fewest packs over 15 shapes of data, and more are slower. */
    BH_SHELVES = 3,
    BH_STOCK_ROOM = BH_SHELF_ROOM
};

typedef struct bh_spot {
    uint16_t shelf;
    uint16_t place;
} bh_spot;

typedef struct bh_stock {
    bh_piece *pieces;
    bh_shelf shelves[BH_SHELVES];
    size_t shelf_count;
    size_t left;
    bh_load load; /* of those left */

    bh_spot *spots;     /* in the lot's order, which is random */
    size_t next_spot;   /* those before it are taken */
    bh_ranked *scratch; /* for ranking one more than the stock's room */
    uint32_t *storage;
} bh_stock;

/* Returns false when memory runs out. Close the stock either way. */
bool bh_stock_open(bh_stock *stock, const bh_packs *packs, size_t room);
void bh_stock_close(bh_stock *stock);

/* Replaces what it holds. */
void bh_stock_up(bh_stock *stock, bh_lot lot);

/* A random piece, which stays the same until it is taken. There must be one left. */
static inline bh_spot bh_stock_any(bh_stock *stock) {
    for (;; stock->next_spot++) {
        const bh_spot at = stock->spots[stock->next_spot];
        if (bh_shelf_has(&stock->shelves[at.shelf], at.place))
            return at;
    }
}

static inline bh_load bh_stock_load(const bh_stock *stock, bh_spot at) {
    return bh_shelf_load(&stock->shelves[at.shelf], at.place);
}

static inline void bh_stock_take(bh_stock *stock, bh_spot at, bh_pack *pack) {
    bh_shelf *shelf = &stock->shelves[at.shelf];
    stock->load = bh_load_minus(stock->load, bh_stock_load(stock, at));
    stock->left--;
    bh_shelf_take(shelf, at.place);
    bh_pack_add(pack, stock->pieces, shelf->pieces[at.place]);
}

#endif

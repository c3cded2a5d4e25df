#include "pack/stock.h"

enum {
    SLANTS = 1024
};

bool bh_stock_open(bh_stock *stock, const bh_packs *packs, size_t room) {
    *stock = (bh_stock){
        .pieces = packs->pieces,
        .spots = bh_alloc(packs->heap, room * sizeof(bh_spot)),
        .scratch = bh_alloc(packs->heap, 2 * (room + 1) * sizeof(bh_ranked)),
        .storage = bh_alloc(packs->heap, bh_shelf_words(BH_SHELVES, room) * sizeof(uint32_t)),
    };
    return stock->spots && stock->scratch && stock->storage;
}

void bh_stock_close(bh_stock *stock) {
    bh_free(stock->storage);
    bh_free(stock->scratch);
    bh_free(stock->spots);
}

/* Gives each piece a shelf, so that the shelves hold about equal loads. */
static void sort_by_slant(bh_stock *stock, const bh_piece *pieces, size_t count) {
    const double tokens_per_tile = (double)stock->load.tokens / (double)stock->load.tiles;
    double loads[SLANTS + 1] = {0}, total = 1;
    for (size_t i = 0; i < count; i++) {
        const double size = pieces[i].tokens + tokens_per_tile * pieces[i].tiles + 1;
        const uint16_t slant = (uint16_t)(SLANTS * (pieces[i].tokens / size));
        stock->spots[i].shelf = slant;
        loads[slant] += size;
        total += size;
    }
    uint16_t shelf_of[SLANTS + 1];
    double before = 0;
    for (size_t slant = 0; slant <= SLANTS; slant++) {
        const uint16_t shelf = (uint16_t)(BH_SHELVES * (before + loads[slant] / 2) / total);
        shelf_of[slant] = shelf < BH_SHELVES ? shelf : BH_SHELVES - 1;
        before += loads[slant];
    }
    for (size_t i = 0; i < count; i++)
        stock->spots[i].shelf = shelf_of[stock->spots[i].shelf];
}

static uint32_t *shelve(bh_stock *stock, bh_lot lot, size_t shelf, uint32_t *storage) {
    bh_ranked *ranked = stock->scratch;
    size_t count = 0;
    for (size_t i = 0; i < lot.count; i++) {
        ranked[count].index = lot.first + i;
        count += stock->spots[i].shelf == shelf;
    }
    bh_load load = {0};
    for (size_t i = 0; i < count; i++)
        load = bh_load_plus(load, bh_load_of(&stock->pieces[ranked[i].index]));
    const bh_shares shares = bh_shares_of(load, lot.limit);
    const bool by_tiles = shares.tiles > shares.tokens;
    for (size_t i = 0; i < count; i++)
        ranked[i].key = bh_shelf_key(by_tiles, &stock->pieces[ranked[i].index]);
    bh_rank(ranked, count);
    for (size_t place = 0; place < count; place++)
        stock->spots[ranked[place].index - lot.first].place = (uint16_t)place;
    return bh_shelf_stock(&stock->shelves[shelf], by_tiles, ranked, count, storage);
}

void bh_stock_up(bh_stock *stock, bh_lot lot) {
    const bh_piece *pieces = stock->pieces + lot.first;
    stock->left = lot.count;
    stock->next_spot = 0;
    stock->load = (bh_load){0};
    for (size_t i = 0; i < lot.count; i++) {
        stock->load = bh_load_plus(stock->load, bh_load_of(&pieces[i]));
        stock->spots[i].shelf = 0;
    }
    stock->shelf_count = stock->load.tiles > lot.limit.tiles ? BH_SHELVES : 1;
    if (stock->shelf_count > 1)
        sort_by_slant(stock, pieces, lot.count);
    uint32_t *storage = stock->storage;
    for (size_t shelf = 0; shelf < stock->shelf_count; shelf++)
        storage = shelve(stock, lot, shelf, storage);
}

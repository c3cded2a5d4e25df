/* The default packer. A pack starts with a random piece, and takes more of them while it has plenty
 * of room, so that each epoch's packs are a fresh mix. It is closed with the largest pieces that
 * fit, chosen so that its tokens and tiles run out together. Trades then empty the worst packs. */
#include <math.h>

#include "base/smaller.h"
#include "pack/bound.h"
#include "pack/methods.h"
#include "pack/stock.h"
#include "pack/trade.h"

enum {
    /* Room that cannot be used counts this much more than room that still can. At 0, mixed text and
     * images took up to 8% more packs; from 1 to 5 there was little difference. */
    STRANDED_WEIGHT = 2,

    /* Random pieces must leave room for this many of the largest. At 1, up to 1% more packs. */
    RESERVE = 2
};

static double positive(double value) {
    return value > 0 ? value : 0;
}

/* How bad it is to be left with this room, if the stock has this demand. */
static double regret(bh_shares room, bh_shares demand) {
    const double tokens_to_fill = room.tokens - (1 - demand.tokens);
    const double tiles_to_fill = room.tiles - (1 - demand.tiles);
    const double stranded = positive(tokens_to_fill * demand.tiles - room.tiles * demand.tokens) +
                            positive(tiles_to_fill * demand.tokens - room.tokens * demand.tiles);
    return room.tokens * demand.tokens + room.tiles * demand.tiles + STRANDED_WEIGHT * stranded;
}

typedef struct choice {
    bool found;
    bh_spot best;
    bh_load largest; /* the most tokens and the most tiles on offer */
} choice;

/* Each shelf offers its largest piece that fits. */
static choice choose(const bh_stock *stock, bh_load room, bh_load limit, bh_shares demand) {
    choice chosen = {0};
    double least = INFINITY;
    for (size_t shelf = 0; shelf < stock->shelf_count; shelf++) {
        const ptrdiff_t place = bh_shelf_find(&stock->shelves[shelf], room);
        if (place < 0)
            continue;
        const bh_spot at = {(uint16_t)shelf, (uint16_t)place};
        const bh_load load = bh_stock_load(stock, at);
        const double cost = regret(bh_shares_of(bh_load_minus(room, load), limit), demand);
        chosen.found = true;
        chosen.best = cost < least ? at : chosen.best;
        chosen.largest = bh_load_peak(chosen.largest, load);
        least = cost < least ? cost : least;
    }
    return chosen;
}

static void fill(bh_stock *stock, bh_pack *pack, bh_load limit) {
    const bh_shares demand = bh_demand_of(stock->load, limit);
    if (pack->count == 0)
        bh_stock_take(stock, bh_stock_any(stock), pack);
    for (;;) {
        const choice chosen = choose(stock, bh_load_minus(limit, pack->load), limit, demand);
        if (!chosen.found)
            return;
        bh_stock_take(stock, chosen.best, pack);
        const bh_load plenty = {limit.tokens - RESERVE * chosen.largest.tokens,
                                limit.tiles - RESERVE * chosen.largest.tiles};
        while (stock->left && bh_load_fits(pack->load, plenty)) {
            const bh_spot at = bh_stock_any(stock);
            if (!bh_load_fits(bh_load_plus(pack->load, bh_stock_load(stock, at)), plenty))
                break;
            bh_stock_take(stock, at, pack);
        }
    }
}

bool bh_pack_tight(bh_packs *packs, bh_lot lot) {
    if (lot.count == 0)
        return true;
    const size_t stocks = (lot.count + BH_STOCK_ROOM - 1) / BH_STOCK_ROOM;
    const size_t room = (lot.count + stocks - 1) / stocks;
    bh_stock stock;
    const bool ready = bh_stock_open(&stock, packs, room);
    for (size_t done = 0; ready && done < lot.count; done += room) {
        const bh_lot part = {lot.first + done, bh_smaller(room, lot.count - done), lot.group,
                             lot.limit};
        bh_stock_up(&stock, part);
        /* The last stock's last pack is topped up, or every stock would leave one half empty. */
        const size_t first = packs->count - (done > 0);
        if (done > 0)
            fill(&stock, &packs->list[first], lot.limit);
        while (stock.left)
            fill(&stock, bh_packs_begin(packs, lot.group), lot.limit);
        bh_tighten(packs, first, lot.limit, (size_t)bh_lower_bound(packs->pieces, part),
                   stock.scratch);
    }
    bh_stock_close(&stock);
    return ready;
}

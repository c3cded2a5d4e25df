/* Tokens and tiles each give bounds of their own. Beside the plain total, they come from rounding
 * sizes in ways that keep every valid pack valid, which are known as dual feasible functions. */
#include "pack/methods.h"

enum {
    /* Divisible by most numbers of shares, so that little is lost by counting sizes in bins. */
    BINS = 2520,
    MOST_SHARES = 24
};

typedef struct histogram {
    uint64_t limit;
    uint64_t total;
    uint64_t bins; /* sizes are rounded down to a multiple of (limit + 1) / bins */
    uint32_t counts[BINS];
} histogram;

static uint64_t larger(uint64_t a, uint64_t b) {
    return a > b ? a : b;
}

static uint64_t divide_up(uint64_t a, uint64_t b) {
    return (a + b - 1) / b;
}

static void start(histogram *sizes, int64_t limit) {
    *sizes =
        (histogram){.limit = (uint64_t)limit, .bins = limit < BINS ? (uint64_t)limit + 1 : BINS};
}

static void add(histogram *sizes, uint64_t size) {
    sizes->total += size;
    sizes->counts[sizes->limit < BINS ? size : size * BINS / (sizes->limit + 1)]++;
}

/* Cut limit + 1 into equal shares, and a pack has room for all but one of them. */
static uint64_t by_shares(const histogram *sizes) {
    uint32_t at_least[BINS + 1] = {0};
    for (uint64_t bin = sizes->bins; bin-- > 0;)
        at_least[bin] = at_least[bin + 1] + sizes->counts[bin];
    uint64_t best = 0;
    for (uint64_t shares = 2; shares <= MOST_SHARES; shares++) {
        uint64_t taken = 0;
        for (uint64_t share = 1; share < shares; share++)
            taken += at_least[divide_up(share * sizes->bins, shares)];
        best = larger(best, divide_up(taken, shares - 1));
    }
    return best;
}

/* Ignore the pieces below some size, and one that leaves less room than that fills its pack. */
static uint64_t by_gaps(const histogram *sizes) {
    const uint64_t room = sizes->bins - 1;
    uint64_t total = 0, best = 0;
    for (uint64_t bin = 0; bin <= room; bin++)
        total += bin * sizes->counts[bin];
    for (uint64_t gap = 1; 2 * gap < room; gap++) {
        total = total + gap * sizes->counts[room - gap] - gap * sizes->counts[gap];
        best = larger(best, total);
    }
    return divide_up(best, room);
}

static uint64_t bound_of(const histogram *sizes) {
    return larger(divide_up(sizes->total, sizes->limit), larger(by_gaps(sizes), by_shares(sizes)));
}

int64_t bh_lower_bound(const bh_piece *pieces, bh_piece_run run) {
    if (run.count < 2)
        return (int64_t)run.count;
    histogram tokens, tiles;
    start(&tokens, run.limit.tokens);
    start(&tiles, run.limit.tiles);
    for (size_t i = run.first; i < run.first + run.count; i++) {
        add(&tokens, pieces[i].tokens);
        add(&tiles, pieces[i].tiles);
    }
    return (int64_t)larger(1, larger(bound_of(&tokens), bound_of(&tiles)));
}

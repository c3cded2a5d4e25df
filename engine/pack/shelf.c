#include "pack/shelf.h"

#include <string.h>

enum {
    FAN = BH_SHELF_FAN,
    LEVELS = BH_SHELF_LEVELS
};

static size_t fans(size_t count) {
    return (count + FAN - 1) / FAN;
}

static uint32_t least_of(const uint32_t fan[FAN]) {
    uint32_t least = UINT32_MAX;
    for (size_t i = 0; i < FAN; i++)
        least = fan[i] < least ? fan[i] : least;
    return least;
}

/* A bit for each value that is at most `bound`. */
static unsigned within(const uint32_t fan[FAN], uint32_t bound) {
    unsigned bits = 0;
    for (size_t i = 0; i < FAN; i++)
        bits |= (unsigned)(fan[i] <= bound) << i;
    return bits;
}

static size_t highest(unsigned bits) {
    return (size_t)(31 - __builtin_clz(bits));
}

size_t bh_shelf_words(size_t shelves, size_t count) {
    return 4 * count + shelves * LEVELS * 2 * FAN;
}

uint32_t *bh_shelf_stock(bh_shelf *shelf, bool by_tiles, const bh_ranked *ranked, size_t count,
                         uint32_t *storage) {
    *shelf = (bh_shelf){by_tiles, count, storage, (int32_t *)storage + count, {0}};
    storage += 2 * count;
    for (size_t level = 0, width = count; level < LEVELS; level++, width = fans(width)) {
        shelf->least[level] = memset(storage, 0xff, fans(width) * FAN * sizeof *storage);
        for (size_t i = 0; i < width; i++)
            storage[i] =
                level ? least_of(shelf->least[level - 1] + i * FAN) : (uint32_t)ranked[i].key;
        storage += fans(width) * FAN;
    }
    for (size_t i = 0; i < count; i++) {
        shelf->pieces[i] = (uint32_t)ranked[i].index;
        shelf->major[i] = (int32_t)(ranked[i].key >> 32);
    }
    return storage;
}

/* The last place whose major measure is at most `bound`, which the first one's is. */
static size_t last_within(const bh_shelf *shelf, int64_t bound) {
    size_t place = 0;
    if (shelf->major[shelf->count - 1] <= bound)
        return shelf->count - 1;
    for (size_t span = shelf->count; span > 1; span -= span / 2)
        place += shelf->major[place + span / 2] <= bound ? span / 2 : 0;
    return place;
}

ptrdiff_t bh_shelf_find(const bh_shelf *shelf, bh_load room) {
    const int64_t major = shelf->by_tiles ? room.tiles : room.tokens;
    const uint32_t minor = (uint32_t)(shelf->by_tiles ? room.tokens : room.tiles);
    if (shelf->count == 0 || shelf->major[0] > major)
        return -1;
    /* Up until a fan has something that fits at or before the place, and then down into it. */
    size_t place = last_within(shelf, major), level = 0;
    for (;; level++, place = place / FAN - 1) {
        const size_t start = place - place % FAN;
        const unsigned bits =
            within(shelf->least[level] + start, minor) & ((2U << place % FAN) - 1);
        if (bits) {
            place = start + highest(bits);
            break;
        }
        if (start == 0)
            return -1;
    }
    while (level-- > 0)
        place = place * FAN + highest(within(shelf->least[level] + place * FAN, minor));
    return (ptrdiff_t)place;
}

void bh_shelf_take(bh_shelf *shelf, size_t place) {
    shelf->least[0][place] = UINT32_MAX;
    for (size_t level = 1; level < LEVELS; level++) {
        place /= FAN;
        const uint32_t least = least_of(shelf->least[level - 1] + place * FAN);
        if (shelf->least[level][place] == least)
            return;
        shelf->least[level][place] = least;
    }
}

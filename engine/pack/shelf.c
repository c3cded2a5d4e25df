#include "pack/shelf.h"

#include <string.h>
#ifdef __SSE2__
#include <emmintrin.h>
#endif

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
#ifdef __SSE2__
    /* Sizes fit 31 bits, so the sign of the difference tells; that of BH_TAKEN is set by itself. */
    const __m128i bounds = _mm_set1_epi32((int32_t)bound);
    unsigned over = 0;
    for (size_t i = 0; i < FAN; i += 4) {
        const __m128i values = _mm_loadu_si128((const __m128i *)(fan + i));
        const __m128i signs = _mm_or_si128(_mm_sub_epi32(bounds, values), values);
        over |= (unsigned)_mm_movemask_ps(_mm_castsi128_ps(signs)) << i;
    }
    return over ^ ((1U << FAN) - 1);
#else
    unsigned bits = 0;
    for (size_t i = 0; i < FAN; i++)
        bits |= (unsigned)(fan[i] <= bound) << i;
    return bits;
#endif
}

static size_t highest(unsigned bits) {
    return (size_t)(31 - __builtin_clz(bits));
}

size_t bh_shelf_words(size_t shelves, size_t count) {
    return 4 * count + shelves * LEVELS * 2 * FAN;
}

static void set_marks(bh_shelf *shelf) {
    const size_t largest = shelf->count ? (size_t)shelf->major[shelf->count - 1] : 0;
    shelf->shift = 0;
    while (largest >> shelf->shift >= BH_SHELF_MARKS)
        shelf->shift++;
    shelf->marks = (largest >> shelf->shift) + 1;
    for (size_t mark = 0, place = 0; mark <= shelf->marks; mark++) {
        while (place < shelf->count && (size_t)shelf->major[place] >> shelf->shift < mark)
            place++;
        shelf->before[mark] = (uint16_t)place;
    }
}

uint32_t *bh_shelf_stock(bh_shelf *shelf, bool by_tiles, const bh_ranked *ranked, size_t count,
                         uint32_t *storage) {
    shelf->by_tiles = by_tiles;
    shelf->count = count;
    shelf->pieces = storage;
    shelf->major = (int32_t *)storage + count;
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
    set_marks(shelf);
    return storage;
}

/* How many pieces have a major measure of at most `bound`, taken or not. */
static size_t count_within(const bh_shelf *shelf, int64_t bound) {
    const size_t mark = (size_t)bound >> shelf->shift;
    if (mark >= shelf->marks)
        return shelf->count;
    if (shelf->shift == 0)
        return shelf->before[mark + 1];
    size_t count = shelf->before[mark];
    for (size_t span = shelf->before[mark + 1] - count; span > 0; span /= 2)
        count += shelf->major[count + span / 2] <= bound ? span - span / 2 : 0;
    return count;
}

ptrdiff_t bh_shelf_find(const bh_shelf *shelf, bh_load room) {
    const int64_t major = shelf->by_tiles ? room.tiles : room.tokens;
    const uint32_t minor = (uint32_t)(shelf->by_tiles ? room.tokens : room.tiles);
    const size_t candidates = count_within(shelf, major);
    if (candidates == 0 || !within(shelf->least[LEVELS - 1], minor))
        return -1;
    /* Up until a fan has something that fits at or before the place, and then down into it. */
    size_t place = candidates - 1, level = 0;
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
    shelf->least[0][place] = BH_TAKEN;
    for (size_t level = 1; level < LEVELS; level++) {
        place /= FAN;
        const uint32_t least = least_of(shelf->least[level - 1] + place * FAN);
        if (shelf->least[level][place] == least)
            return;
        shelf->least[level][place] = least;
    }
}

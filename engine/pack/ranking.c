#include "pack/ranking.h"

#include <string.h>

enum {
    FEW = 48,
    DIGIT_BITS = 8,
    DIGITS = 1 << DIGIT_BITS
};

static void insert_each(bh_ranked *items, size_t count) {
    for (size_t i = 1; i < count; i++) {
        const bh_ranked item = items[i];
        size_t place = i;
        for (; place > 0 && items[place - 1].key > item.key; place--)
            items[place] = items[place - 1];
        items[place] = item;
    }
}

static void sort_by_digit(const bh_ranked *from, bh_ranked *to, size_t count, int shift) {
    size_t places[DIGITS] = {0};
    for (size_t i = 0; i < count; i++)
        places[(from[i].key >> shift) % DIGITS]++;
    for (size_t digit = 0, before = 0; digit < DIGITS; digit++) {
        const size_t these = places[digit];
        places[digit] = before;
        before += these;
    }
    for (size_t i = 0; i < count; i++)
        to[places[(from[i].key >> shift) % DIGITS]++] = from[i];
}

void bh_rank(bh_ranked *items, size_t count) {
    if (count <= FEW) {
        insert_each(items, count);
        return;
    }
    uint64_t varying = 0;
    for (size_t i = 1; i < count; i++)
        varying |= items[i].key ^ items[0].key;
    bh_ranked *from = items;
    while (varying) {
        const int shift = __builtin_ctzll(varying);
        bh_ranked *to = from == items ? items + count : items;
        sort_by_digit(from, to, count, shift);
        from = to;
        varying &= ~((uint64_t)(DIGITS - 1) << shift);
    }
    if (from != items)
        memcpy(items, from, count * sizeof *items);
}

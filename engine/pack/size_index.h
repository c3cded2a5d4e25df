/* A size index holds pieces by size, and finds the largest that fits a given room. "Largest" goes
 * by one measure first, the major one, and then by the other. */
#ifndef BH_PACK_SIZE_INDEX_H
#define BH_PACK_SIZE_INDEX_H

#include "pack/packs.h"
#include "pack/ranking.h"

#define BH_TAKEN UINT32_MAX

enum {
    BH_INDEX_MARKS = 4096,
    BH_INDEX_FAN = 8,
    BH_INDEX_LEVELS = 5,
    BH_INDEX_ROOM = 1 << 15 /* FAN to the power of LEVELS */
};

typedef struct bh_size_index {
    bool by_tiles;
    size_t count;
    uint32_t *pieces; /* smallest first */
    int32_t *major;

    /* Level 0 has each piece's minor measure, or BH_TAKEN. Each further level has the least of
     * every FAN below it. */
    uint32_t *least[BH_INDEX_LEVELS];

    /* before[m] pieces have a major measure below m << shift. It shortens the search for one. */
    unsigned shift;
    size_t marks;
    uint16_t before[BH_INDEX_MARKS + 1];
} bh_size_index;

/* The words of storage that `indexes` indexes need for `count` pieces among them. */
size_t bh_size_index_words(size_t indexes, size_t count);

static inline uint64_t bh_size_index_key(bool by_tiles, const bh_piece *piece) {
    return by_tiles ? (uint64_t)piece->tiles << 32 | piece->tokens
                    : (uint64_t)piece->tokens << 32 | piece->tiles;
}

/* Fills an index with pieces that are ranked by their keys. Returns the storage that is left. */
uint32_t *bh_size_index_fill(bh_size_index *index, bool by_tiles, const bh_ranked *ranked,
                             size_t count, uint32_t *storage);

/* The place of the largest piece that fits, or -1. */
ptrdiff_t bh_size_index_find(const bh_size_index *index, bh_load room);

static inline bool bh_size_index_has(const bh_size_index *index, size_t place) {
    return index->least[0][place] != BH_TAKEN;
}

static inline bh_load bh_size_index_load(const bh_size_index *index, size_t place) {
    const int64_t major = index->major[place], minor = index->least[0][place];
    return index->by_tiles ? (bh_load){minor, major} : (bh_load){major, minor};
}

void bh_size_index_take(bh_size_index *index, size_t place);

#endif

/* Sorting by an integer key. It is stable, so its result does not depend on the C library. */
#ifndef BH_PACK_RANKING_H
#define BH_PACK_RANKING_H

#include <stddef.h>
#include <stdint.h>

typedef struct bh_ranked {
    uint64_t key;
    size_t index;
} bh_ranked;

/* Lowest key first. `items` must have room for twice `count`. */
void bh_rank(bh_ranked *items, size_t count);

#endif

/* A layout is a finished schedule: every sample in its slot. */
#ifndef BH_PACK_LAYOUT_H
#define BH_PACK_LAYOUT_H

#include "billhook/pack.h"
#include "pack/packs.h"

/* How to pack. */
typedef struct bh_recipe {
    bh_pack_method method;
    bh_pack_order order;
    size_t ranks;
    size_t parts;
    size_t batch_size;
    size_t groups;
    bh_load *limits; /* of each group; no limit on tiles is the largest one */
} bh_recipe;

/* The slots of one step. */
static inline size_t bh_recipe_width(const bh_recipe *recipe) {
    return recipe->ranks * recipe->parts;
}

/* All zeros is no schedule. */
typedef struct bh_layout {
    bh_packing summary;
    size_t slots;
    uint32_t *offsets; /* one more than slots */
    uint32_t *ids;
    float *weights; /* beside the ids; NULL if all are 1 */
} bh_layout;

/* Packs pieces, which it rearranges. Group g's are those from starts[g] up to starts[g + 1].
 * Returns false when memory runs out. Clear the layout either way. */
bool bh_layout_make(bh_layout *layout, bh_heap *heap, const bh_recipe *recipe, bh_piece *pieces,
                    const size_t *starts, bh_key key);

void bh_layout_clear(bh_layout *layout);

#endif

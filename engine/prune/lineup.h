/* A lineup is a sealed plan: which samples, in what order and with what weights. */
#ifndef BH_PRUNE_LINEUP_H
#define BH_PRUNE_LINEUP_H

#include "column/sequence.h"
#include "prune/weights.h"

/* All zeros is no plan. */
typedef struct bh_lineup {
    bh_sequence *sequence; /* in training order */
    bh_weights weights;
    uint64_t digest;

    /* NULL, or once a packer or a resume has reordered the plan, its order before. Packs begin at
     * `packed_from`. */
    bh_sequence *unpacked;
    size_t packed_from;
} bh_lineup;

/* The order that the policy gave. Unlike a packer's, it is the same for any number of ranks. */
static inline bh_sequence *bh_lineup_planned(const bh_lineup *lineup) {
    return lineup->unpacked ? lineup->unpacked : lineup->sequence;
}

/* Takes over `packed`, a list of the same members, as the training order. */
void bh_lineup_reorder(bh_lineup *lineup, bh_sequence *packed, size_t from);

/* Puts some members first. Both parts keep their order. Returns false when memory runs out. */
bool bh_lineup_move_to_front(bh_lineup *lineup, const bh_mask *front);

/* Fixes the order and weights of a draft that has members. `script` is named if it is invalid. */
bh_status bh_lineup_seal(bh_lineup *lineup, const bh_draft *draft, bh_key order_key, bool normalize,
                         const char *script, bh_error *error);

/* Drops random members from position `first` on, until `count` are left in all. The others keep
 * their order and weights. */
bh_status bh_lineup_trim(bh_lineup *lineup, size_t first, size_t count, bh_key key,
                         bh_error *error);

uint64_t bh_lineup_digest(const bh_lineup *lineup);
void bh_lineup_clear(bh_lineup *lineup);

/* Copies out positions first, first + stride, ... Past the end, they start over as padding.
 * reading.c has this one. */
void bh_lineup_read(const bh_lineup *lineup, size_t first, size_t stride, size_t count,
                    int64_t *ids, float *weights);

#endif

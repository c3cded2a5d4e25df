/* A sequence is a mask's members in an order. It is an immutable, reference-counted value.
 *
 * A shuffled sequence stores no list: position p holds the member whose rank is permute(p). So it
 * takes about two bits a sample, and a shard works out its own positions and no others. */
#ifndef BH_COLUMN_SEQUENCE_H
#define BH_COLUMN_SEQUENCE_H

#include "column/column.h"
#include "column/lanes.h"
#include "column/mask.h"
#include "column/permutation.h"

typedef struct bh_sequence {
    size_t references;
    bh_mask *members;
    uint32_t *list; /* the ids in order; NULL if shuffled, and then the fields below apply */
    bh_key key;
    bh_locator locator;
    bh_lanes *lanes; /* NULL, or what stands in for `shuffle` */
    bh_permutation shuffle;
} bh_sequence;

/* These return NULL when memory runs out. `members` must not be empty. */
bh_sequence *bh_sequence_shuffled(bh_mask *members, bh_key key);
bh_sequence *bh_sequence_in_lanes(bh_mask *members, const bh_lane_layout *layout, bh_key key);

/* Takes over `list`, a bh_alloc block that holds each member once, and frees it on failure. */
bh_sequence *bh_sequence_listed(bh_mask *members, uint32_t *list);

void bh_sequence_release(bh_sequence *sequence); /* NULL is allowed */

/* The ids at positions first, first + stride, ...: `count` of them, at most BH_BLOCK. */
void bh_sequence_read(const bh_sequence *sequence, size_t first, size_t stride, size_t count,
                      uint32_t ids[BH_BLOCK]);

/* The same in two steps, for a caller that sorts in between: the members' ranks, which cost no
 * cache miss and rise with the id, and then their ids. A listed sequence ranks among all samples.
 * `count` is at most BH_BLOCK, unless the sequence is in lanes. */
void bh_sequence_ranks(const bh_sequence *sequence, size_t first, size_t stride, size_t count,
                       uint32_t *ranks);
void bh_sequence_locate(const bh_sequence *sequence, size_t count, uint32_t *ranks);

static inline size_t bh_sequence_rank_limit(const bh_sequence *sequence) {
    return sequence->list ? sequence->members->domain->length : sequence->members->count;
}

/* Each member's position; missing for other samples. */
bh_column *bh_sequence_positions(bh_sequence *sequence);

/* The members at positions below `count`. */
bh_mask *bh_sequence_head(bh_sequence *sequence, size_t count);

uint64_t bh_sequence_hash(uint64_t seed, const bh_sequence *sequence);

#endif

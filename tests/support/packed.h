/* A packer under test, with its current schedule read out.
 *
 *     packed *job = packed_open(SHAPE_IMAGES, .samples = 500, .max_tokens = 4096, .ranks = 4);
 *     packed_pack(job, 1);
 *     assert_int_equal(job->packing.empty_slots, 0);
 *     packed_close(job);
 */
#ifndef BH_TESTS_PACKED_H
#define BH_TESTS_PACKED_H

#include "billhook/pack.h"
#include "support/rig.h"

/* Where the lengths come from. They are made of integers alone, so the same everywhere. */
typedef enum shape {
    SHAPE_TEXT,    /* long-tailed, up to 4,096 tokens */
    SHAPE_IMAGES,  /* 1, 3 or 5 tiles of 256 tokens, and some text */
    SHAPE_MIXED,   /* half text, half 1 to 12 tiles */
    SHAPE_TINY,    /* 0 to 3 tokens and 0 to 2 tiles */
    SHAPE_EXTREME, /* anything up to BH_PACK_MAX_LENGTH */
    SHAPE_GIVEN    /* those in the config */
} shape;

typedef struct packed {
    bh_pack_config config;
    bh_packer *packer;
    bh_packing packing;
    int64_t width; /* slots in a step */
    int64_t *offsets;
    int64_t *ids;
    float *weights;
    int64_t *made; /* the arrays that the config points to */
} packed;

/* A group_count without groups gets random ones, of which the last is rare. */
#define packed_open(shape, ...) packed_open_config(shape, (bh_pack_config){__VA_ARGS__})
packed *packed_open_config(shape kind, bh_pack_config config) __attribute__((returns_nonnull));
void packed_close(packed *job);

void packed_pack(packed *job, int64_t epoch);
void packed_pack_plan(packed *job, rig *run);
void packed_read(packed *job); /* the second half of those */

int64_t packed_count(const packed *job, int64_t slot);
int64_t packed_sum(const packed *job, int64_t slot, const int64_t *lengths); /* or NULL, for 0 */

/* Trains on up to `steps` steps from first_step, of all ranks or with a `rank` from 0 of that one.
 * Each sample reports two tokens, whose mean is its loss. */
void packed_train(packed *job, rig *run, int64_t steps, int32_t rank, loss_fn loss);

#define ALL_STEPS INT32_MAX
#define ALL_RANKS (-1)

#endif

/* A host's tensors: which are chosen, where their values are, and the snapshot of them. */
#ifndef BH_SPARSITY_MODEL_H
#define BH_SPARSITY_MODEL_H

#include "sparsity/view.h"

/* All zeros can be closed. */
typedef struct bh_model {
    bh_shapes
        shapes; /* the chosen tensors come first, so the mask's shapes are the first of these */
    size_t chosen;
    bh_loan *loans;
    bh_loan *snapshot; /* NULL, or one block: these, then the values that they point to */
} bh_model;

/* Close it either way. */
bh_status bh_model_open(bh_model *model, bh_heap *heap, const bh_sparsity_config *config,
                        bh_error *error);
void bh_model_close(bh_model *model);

/* As bh_sparsity_move. */
bh_status bh_model_move(bh_model *model, const bh_tensor *tensor, bh_error *error);

/* That the first `count` tensors have their values, for a call that would `action`. */
bh_status bh_model_require(const bh_model *model, size_t count, const char *action,
                           bh_error *error);

/* That no two tensors share memory. */
bh_status bh_model_check_apart(const bh_model *model, bh_heap *heap, bh_error *error);

size_t bh_model_bytes(const bh_model *model, size_t tensor);
size_t bh_model_total_bytes(const bh_model *model);

/* Room for a snapshot, as a bh_alloc block. */
bh_loan *bh_model_blank_snapshot(const bh_model *model, bh_heap *heap);

/* Copies all values, to or from a snapshot. */
void bh_model_copy(const bh_model *model, const bh_loan *to, const bh_loan *from);

/* ---- Scores ---------------------------------------------------------------------------------- */

/* The columns that a host has lent for the next round, tensor by tensor. */

enum {
    BH_MAX_SCORE_COLUMNS = 16,
    BH_MAX_SCORE_NAME = 63
};

typedef struct bh_score_column {
    char name[BH_MAX_SCORE_NAME + 1];
    bh_loan *loans; /* one for each tensor of the mask */
    size_t lent;    /* of those; a column without any is dropped */
} bh_score_column;

typedef struct bh_scores {
    size_t count;
    bh_score_column columns[BH_MAX_SCORE_COLUMNS];
} bh_scores;

/* As bh_sparsity_attach. */
bh_status bh_scores_attach(bh_scores *scores, const bh_weight_mask *mask, const char *name,
                           const bh_tensor *part, bh_error *error);

/* That every column is whole, and has no NaN for a remaining weight. */
bh_status bh_scores_check(const bh_scores *scores, const bh_weight_mask *mask, bh_error *error);

void bh_scores_clear(bh_scores *scores);

#endif

/* The columns that a host has lent for the next round, tensor by tensor. */
#ifndef BH_SPARSITY_SCORES_H
#define BH_SPARSITY_SCORES_H

#include "sparsity/view.h"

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

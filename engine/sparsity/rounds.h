/* How many weights each round leaves, and what came of those that are done. */
#ifndef BH_SPARSITY_ROUNDS_H
#define BH_SPARSITY_ROUNDS_H

#include "billhook/sparsity.h"
#include "store/container.h"

typedef struct bh_outcome {
    size_t remaining; /* the schedule's, until the round is reached */
    double cutoff;
    double metric;
} bh_outcome;

/* All zeros can be closed. */
typedef struct bh_rounds {
    double final_share;
    int64_t last;
    int64_t current;
    bh_outcome *outcomes; /* from 0 to `last` */
} bh_rounds;

bh_status bh_rounds_open(bh_rounds *rounds, bh_heap *heap, size_t weights, double final_share,
                         int64_t last, bh_error *error);
void bh_rounds_close(bh_rounds *rounds);

/* After weights were dropped outside a round: goes to the last round that leaves no fewer. */
void bh_rounds_catch_up(bh_rounds *rounds, size_t remaining);

/* As bh_sparsity_best; -1 if no round has a metric. */
int64_t bh_rounds_best(const bh_rounds *rounds, bool lower_is_better, double tolerance);

void bh_put_rounds(bh_writer *writer, const bh_rounds *rounds);

/* For a mask with so many weights, of which so many remain. Close them even after a failure. */
void bh_get_rounds(bh_reader *reader, size_t weights, size_t remaining, bh_rounds *rounds);

#endif

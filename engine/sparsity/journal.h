/* What a weight pruner tells its host: events and warnings. docs/sparsity.md lists them. */
#ifndef BH_SPARSITY_JOURNAL_H
#define BH_SPARSITY_JOURNAL_H

#include "sparsity/sparsity.h"

void bh_tell_start(bh_sparsity *sparsity);
void bh_tell_metric(bh_sparsity *sparsity, int64_t round);

/* These two follow a change of the mask, which held `before`. `log` is the script's. */
void bh_tell_prune(bh_sparsity *sparsity, const bh_mask *before, double seconds, const char *log);
void bh_tell_narrow(bh_sparsity *sparsity, const bh_mask *before);

/* `path` is NULL for a buffer. */
void bh_tell_checkpoint(bh_sparsity *sparsity, const char *kind, const char *path, size_t bytes);

/* The fields that the start and the description of a checkpoint share. */
void bh_event_schedule(bh_event *event, const bh_rounds *rounds, uint64_t seed);

#endif

/* A run's cost in tokens, by an attached column named "length". */
#ifndef BH_PRUNE_TOKENS_H
#define BH_PRUNE_TOKENS_H

#include "prune/attached.h"
#include "prune/epoch_state.h"

#define BH_LENGTH_COLUMN "length"

/* Sets the schedule's token counts. They follow from the visits and the plan, so ranks agree on
 * them and a checkpoint need not hold them. It reads every sample's length. */
void bh_count_tokens(bh_epoch_state *epoch_state, const bh_attached *attached);

/* Brings the counts from one plan to the next, less what was not trained of the last. */
void bh_add_plan_tokens(bh_epoch_state *next, const bh_epoch_state *last,
                        const bh_attached *attached);

#endif

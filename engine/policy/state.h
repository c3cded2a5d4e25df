/* What a script keeps between plans, held outside any interpreter. A plan works on a copy, so a
 * script that fails leaves no trace, and a checkpoint or a new script can take the state over. */
#ifndef BH_POLICY_STATE_H
#define BH_POLICY_STATE_H

#include "column/column.h"
#include "column/mask.h"
#include "store/container.h"

/* One of the two is set. A column here is always a stored array. */
typedef struct bh_state_value {
    bh_column *column;
    bh_mask *mask;
} bh_state_value;

/* All zeros is the empty state. */
typedef struct bh_state {
    char *tree; /* the tables, numbers and strings, as lua/ encodes them */
    size_t tree_size;
    bh_state_value *values; /* the tree refers to these by index */
    size_t value_count;
} bh_state;

void bh_state_clear(bh_state *state);

void bh_put_state(bh_writer *writer, const bh_state *state);

/* Clear the state even after a failure. */
void bh_get_state(bh_reader *reader, const bh_domain *domain, bh_state *state);

#endif

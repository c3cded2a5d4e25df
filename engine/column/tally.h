/* A tally is a column of counters, one bit plane per binary digit. It takes only as many bits a
 * sample as its largest count needs, and updating it by a mask handles 64 samples at a time. That
 * makes it cheap enough for the engine to keep histories that a policy may never look at. */
#ifndef BH_COLUMN_TALLY_H
#define BH_COLUMN_TALLY_H

#include "column/column.h"
#include "column/mask.h"

typedef struct bh_tally {
    bh_column column;
    size_t planes;
    bool full;       /* some counter is all ones, so the next tally needs another plane */
    uint64_t *words; /* by block, then by plane from the lowest digit */
} bh_tally;

/* A tally of zeros. Like the others, it is a column to release, or NULL when memory runs out. */
bh_tally *bh_tally_new(const bh_domain *domain);

/* A tally whose words, and `full`, the caller fills in. */
bh_tally *bh_tally_blank(const bh_domain *domain, size_t planes);

/* A new tally: one higher for the members of `add`, then 0 for those of `reset`, unless NULL. */
bh_tally *bh_tally_next(const bh_tally *tally, const bh_mask *add, const bh_mask *reset);

#endif

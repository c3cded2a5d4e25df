/* A column holds a double for each sample, NaN where it is missing. It is an immutable,
 * reference-counted value.
 *
 * A column is anything that can produce a block of values. Some are stored arrays (stored.h), but
 * most are recipes (formula.h) that work their blocks out on demand, so a script's intermediate
 * results take no memory. Which kind a column is never shows in a result, except that an integer
 * array does not keep the sign of a zero.
 *
 * Functions that return a column return a new reference, or NULL when memory runs out. They
 * borrow their arguments. */
#ifndef BH_COLUMN_COLUMN_H
#define BH_COLUMN_COLUMN_H

#include "column/domain.h"

typedef struct bh_column bh_column;

typedef struct bh_column_kind {
    /* Writes BH_BLOCK values; those past the domain's end may be anything. Runs on any thread. */
    void (*read)(const bh_column *column, size_t block, double *values);
    /* Releases what the column holds, but not the column itself. May be NULL. */
    void (*drop)(bh_column *column);
    /* NULL, or a quicker way to do bh_column_between. */
    void (*between)(const bh_column *column, size_t block, double low, double high,
                    uint64_t *words);
} bh_column_kind;

/* Each kind's struct starts with this one. */
struct bh_column {
    const bh_domain *domain;
    const bh_column_kind *kind;
    size_t references;
    int cost;      /* how many reads of other columns one read of this causes, or is worth */
    bool borrowed; /* it reads a host's array, so it may be neither kept nor copied unasked */
};

/* A zeroed struct of `size` bytes that starts with a bh_column, for a kind to fill in. */
void *bh_column_new(const bh_domain *domain, const bh_column_kind *kind, size_t size);

bh_column *bh_column_retain(bh_column *column);
void bh_column_release(bh_column *column); /* NULL is allowed */

/* Writes one block's BH_BLOCK values, with NaN past the domain's end. */
void bh_column_read(const bh_column *column, size_t block, double *values);

/* Sets the bits of a block's values from `low` to `high`, both included. Those past the domain's
 * end may be anything. */
void bh_column_between(const bh_column *column, size_t block, double low, double high,
                       uint64_t *words);

/* Reductions over the values of a column that are not missing. */

typedef struct bh_summary {
    size_t count;
    double sum;
    double min; /* these three are NaN when the count is 0 */
    double max;
    double mean; /* within [min, max], so the mean of equal values is that value */
} bh_summary;

bh_summary bh_column_summarize(const bh_column *column);

#endif

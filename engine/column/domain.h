/* A domain is the set of samples that columns and masks range over, with the means to work on it.
 *
 * Work goes block by block, so that intermediate values stay in the first-level cache. Threads
 * share out slices of whole blocks. Both are fixed by the length alone, so a sum that is taken by
 * block, then by slice, then in slice order is the same at any thread count. */
#ifndef BH_COLUMN_DOMAIN_H
#define BH_COLUMN_DOMAIN_H

#include <math.h>

#include "base/heap.h"

enum {
    BH_BLOCK = 1024, /* samples; their doubles fill a quarter of a 32 KiB cache */
    BH_BLOCK_WORDS = BH_BLOCK / 64,
    BH_MAX_SLICES = 256 /* so that a result per slice fits on the stack */
};

/* Room for a block's values, aligned so that no vector straddles two cache lines. */
#define BH_BLOCK_BUFFER(name) _Alignas(64) double(name)[BH_BLOCK]

typedef struct bh_domain {
    bh_heap *heap;
    const struct bh_kernels *kernels;
    int threads;
    size_t length;   /* samples */
    size_t blocks;   /* the last may be partly used */
    bool ties_by_id; /* of equal values the lower id comes first, and not a random one */
} bh_domain;

/* Whether ids fit in 32 bits, which sampling, sorting, quantiles, k-means and groups all need. Only
 * a model's weights can be more. */
static inline bool bh_domain_is_narrow(const bh_domain *domain) {
    return domain->length <= UINT32_MAX;
}

bh_domain bh_domain_make(bh_heap *heap, size_t length, int threads, bool scalar_only);

/* The samples in a block: BH_BLOCK, except perhaps in the last. */
static inline size_t bh_block_length(const bh_domain *domain, size_t block) {
    const size_t rest = domain->length - block * BH_BLOCK;
    return rest < BH_BLOCK ? rest : BH_BLOCK;
}

typedef struct bh_slice {
    size_t index; /* below BH_MAX_SLICES */
    size_t first_block;
    size_t end_block;
    int worker; /* below domain->threads; for scratch space whose use cannot show in the result */
} bh_slice;

typedef void (*bh_slice_fn)(void *job, bh_slice slice);

/* Runs `run` on every slice, on the domain's threads, and returns how many slices there are.
 * `run` must not allocate, retain or release. */
size_t bh_for_slices(const bh_domain *domain, bh_slice_fn run, void *job);

/* A share of a count, rounded down, such that a tenth of 1,000 is 100. */
static inline double bh_share(double fraction, double count) {
    return floor(fraction * count + 1e-9);
}

#endif

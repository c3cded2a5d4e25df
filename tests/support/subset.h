/* Seeded masks of awkward shapes. */
#ifndef BH_TESTS_SUBSET_H
#define BH_TESTS_SUBSET_H

#include "column/mask.h"

typedef enum subset_shape {
    SUBSET_EMPTY,
    SUBSET_COMPLETE,
    SUBSET_ONLY_LAST,
    SUBSET_SPARSE,
    SUBSET_HALF,
    SUBSET_DENSE,
    SUBSET_CLUSTERED, /* dense on average, but with gaps of several blocks */
    SUBSET_COUNT
} subset_shape;

bh_mask *subset_new(const bh_domain *domain, subset_shape shape, bh_key key);

#endif

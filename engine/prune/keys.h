/* Where each random choice of a run gets its key. Plans rest on these numbers: only add to them. */
#ifndef BH_PRUNE_KEYS_H
#define BH_PRUNE_KEYS_H

#include "base/random.h"

typedef enum bh_purpose {
    /* 0 is taken by bh_script_key. */
    BH_KEY_ORDER = 1,
    BH_KEY_CUT = 2,
    BH_KEY_FILL = 3,
    BH_KEY_TRIM = 4
} bh_purpose;

static inline bh_key bh_epoch_key(uint64_t seed, int64_t epoch, bh_purpose purpose) {
    return bh_key_branch(bh_key_branch(seed, (uint64_t)epoch), purpose);
}

#endif

/* A sum of losses in fixed point. Integers add up alike in any order, so neither the number of
 * ranks nor the moment of a checkpoint shows in a mean. */
#ifndef BH_MIX_LOSSES_H
#define BH_MIX_LOSSES_H

#include <math.h>
#include <stdint.h>

#define BH_MAX_LOSS 0x1p32
#define BH_MAX_LOSS_COUNT (INT64_C(1) << 32) /* in one report; the sum has room for 2^55 */
#define BH_LOSS_UNITS 0x1p40

__extension__ typedef __int128 bh_fixed;
__extension__ typedef unsigned __int128 bh_fixed_bits;

typedef struct bh_losses {
    bh_fixed_bits sum;
    uint64_t count;
    uint64_t non_finite; /* reports */
} bh_losses;

static inline void bh_losses_record(bh_losses *losses, double loss, int64_t count) {
    if (fabs(loss) <= BH_MAX_LOSS) {
        losses->sum += (bh_fixed_bits)((bh_fixed)(loss * BH_LOSS_UNITS) * count);
        losses->count += (uint64_t)count;
    } else if (count > 0) {
        losses->non_finite++;
    }
}

static inline bh_losses bh_losses_join(bh_losses a, bh_losses b) {
    return (bh_losses){a.sum + b.sum, a.count + b.count, a.non_finite + b.non_finite};
}

static inline double bh_losses_mean(bh_losses losses, double otherwise) {
    return losses.count ? (double)(bh_fixed)losses.sum / BH_LOSS_UNITS / (double)losses.count
                        : otherwise;
}

#endif

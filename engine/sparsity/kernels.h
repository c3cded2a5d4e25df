/* The inner loops over a host's tensor and its bits, as a table. kernels_scalar.c is the reference,
 * and every other table must give the same values. Tensors are of any floating-point type. */
#ifndef BH_SPARSITY_KERNELS_H
#define BH_SPARSITY_KERNELS_H

#include "billhook.h"
#include "column/domain.h"
#include "sparsity/bits.h"

typedef struct bh_tensor_kernels {
    /* Overwrites the values whose bit is clear with those of `outside`, or for NULL with +0. */
    void (*keep)(void *values, bh_dtype dtype, bh_bits bits, const void *outside);

    /* The largest encoding, less its sign, of the values whose bit is set; 0 of none. Magnitudes
     * rise with these, and a NaN's is the largest of all. */
    uint64_t (*peak)(const void *values, bh_dtype dtype, bh_bits bits);

    /* The peak of the values in `going`, and then a keep of those in `kept`, in one pass. */
    uint64_t (*cut)(void *values, bh_dtype dtype, bh_bits going, bh_bits kept);

    /* Converts the values whose bit is set, and gives NaN for the others. */
    void (*widen)(const void *values, bh_dtype dtype, bh_bits bits, double *out);
} bh_tensor_kernels;

extern const bh_tensor_kernels bh_scalar_tensor_kernels;
extern const bh_tensor_kernels bh_avx2_tensor_kernels; /* on x86-64 only */

/* The table that goes with the domain's own. */
const bh_tensor_kernels *bh_tensor_kernels_of(const bh_domain *domain);

#endif

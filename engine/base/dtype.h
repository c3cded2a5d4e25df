/* Reading the host's arrays, whatever their element type. */
#ifndef BH_BASE_DTYPE_H
#define BH_BASE_DTYPE_H

#include "billhook.h"

static inline bool bh_dtype_is_known(bh_dtype dtype) {
    return (unsigned)dtype <= BH_INT64;
}

static inline bool bh_dtype_is_float(bh_dtype dtype) {
    return (unsigned)dtype <= BH_FLOAT64;
}

static inline size_t bh_dtype_size(bh_dtype dtype) {
    static const uint8_t sizes[] = {
        [BH_FLOAT32] = 4, [BH_FLOAT16] = 2, [BH_BFLOAT16] = 2, [BH_FLOAT64] = 8,
        [BH_UINT8] = 1,   [BH_INT32] = 4,   [BH_INT64] = 8};
    return sizes[dtype];
}

/* Converts values[first] to values[first + count - 1]. Only an int64 beyond 2^53 is rounded. */
void bh_dtype_widen(bh_dtype dtype, const void *values, size_t first, size_t count, double *out);

#endif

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

/* Converts values[first] to values[first + count - 1]. Only an int64 beyond 2^53 is rounded. */
void bh_dtype_widen(bh_dtype dtype, const void *values, size_t first, size_t count, double *out);

#endif

/* Values move as integers, so that no floating-point mode can change or trap on one. */
#include <string.h>

#include "base/dtype.h"
#include "column/kernels.h"
#include "sparsity/kernels.h"

/* Returns what a function gives for the type's width, as a constant that it can be compiled for. */
#define BY_WIDTH(function, dtype, ...)                      \
    (bh_dtype_size(dtype) == 2   ? function(2, __VA_ARGS__) \
     : bh_dtype_size(dtype) == 4 ? function(4, __VA_ARGS__) \
                                 : function(8, __VA_ARGS__))

static inline uint64_t encoding(size_t width, const void *values, size_t index) {
    uint64_t value = 0;
    memcpy(&value, (const char *)values + index * width, width);
    return value;
}

static inline void keep_each(size_t width, void *values, bh_bits bits, const void *outside) {
    for (size_t i = 0; i < bits.count; i++) {
        const uint64_t kept = -(uint64_t)bh_bits_has(bits, i);
        const uint64_t other = outside ? encoding(width, outside, i) : 0;
        const uint64_t value = (encoding(width, values, i) & kept) | (other & ~kept);
        memcpy((char *)values + i * width, &value, width);
    }
}

static void keep(void *values, bh_dtype dtype, bh_bits bits, const void *outside) {
    BY_WIDTH(keep_each, dtype, values, bits, outside);
}

static inline uint64_t peak_of(size_t width, const void *values, bh_bits bits) {
    const uint64_t unsigned_part = UINT64_MAX >> (65 - 8 * width);
    uint64_t most = 0;
    for (size_t i = 0; i < bits.count; i++) {
        const uint64_t value =
            encoding(width, values, i) & unsigned_part & -(uint64_t)bh_bits_has(bits, i);
        most = value > most ? value : most;
    }
    return most;
}

static uint64_t peak(const void *values, bh_dtype dtype, bh_bits bits) {
    return BY_WIDTH(peak_of, dtype, values, bits);
}

static uint64_t cut(void *values, bh_dtype dtype, bh_bits going, bh_bits kept) {
    const uint64_t most = peak(values, dtype, going);
    keep(values, dtype, kept, NULL);
    return most;
}

static void widen(const void *values, bh_dtype dtype, bh_bits bits, double *out) {
    bh_dtype_widen(dtype, values, 0, bits.count, out);
    for (size_t i = 0; i < bits.count; i++)
        out[i] = bh_bits_has(bits, i) ? out[i] : NAN;
}

const bh_tensor_kernels bh_scalar_tensor_kernels = {keep, peak, cut, widen};

const bh_tensor_kernels *bh_tensor_kernels_of(const bh_domain *domain) {
#ifdef BH_HAVE_AVX2
    if (domain->kernels != &bh_scalar_kernels)
        return &bh_avx2_tensor_kernels;
#endif
    (void)domain;
    return &bh_scalar_tensor_kernels;
}

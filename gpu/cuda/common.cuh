/* What the kernels share: reading any type, recording one entry of a batch, and ordered sums. */
#ifndef BH_GPU_CUDA_COMMON_CUH
#define BH_GPU_CUDA_COMMON_CUH

#include <cuda_fp16.h>
#include <math.h>

#include "gpu/cuda/kernels.h"

#define DEVICE static __device__ __forceinline__

/* ---- Reading --------------------------------------------------------------------------------- */

DEVICE float from_16_bits(bh_dtype dtype, unsigned bits) {
    return dtype == BH_FLOAT16 ? __half2float(__ushort_as_half((unsigned short)bits))
                               : __uint_as_float(bits << 16);
}

DEVICE double value_at(bh_dtype dtype, const void *values, int64_t index) {
    switch (dtype) {
    case BH_FLOAT32:
        return ((const float *)values)[index];
    case BH_FLOAT64:
        return ((const double *)values)[index];
    case BH_UINT8:
        return ((const uint8_t *)values)[index];
    case BH_INT32:
        return ((const int32_t *)values)[index];
    case BH_INT64:
        return (double)((const int64_t *)values)[index];
    default:
        return from_16_bits(dtype, ((const uint16_t *)values)[index]);
    }
}

/* ---- Recording ------------------------------------------------------------------------------- */

/* As bh_as_report: never NaN or -0. */
DEVICE float as_report(double value) {
    const float rounded = (float)value + 0.0F; /* adding 0 turns -0 into +0 */
    return fabsf(rounded) < INFINITY ? rounded : INFINITY;
}

/* Floats from +0 up are ordered like signed integers, and above every negative one. Negative
 * floats are ordered like unsigned integers in reverse, and as such lie above every positive one.
 * So either operation is a true maximum. */
DEVICE void keep_larger(float *slot, float report) {
    if (report >= 0)
        atomicMax((int *)slot, __float_as_int(report));
    else
        atomicMin((unsigned *)slot, __float_as_uint(report));
}

DEVICE bh_pair half_of_pair(float report) {
    const unsigned bits = __float_as_uint(report);
    return report >= 0 ? bits | 0x80000000U : ~bits;
}

DEVICE void log_fault(const bh_entries *entries, bh_fault_kind kind, int64_t entry, int64_t value,
                      int64_t length) {
    bh_fault_log *log = entries->arrays.faults;
    const bh_fault fault = {kind, entry, value, length};
    if (atomicAdd(&log->count, 1ULL) == 0)
        log->first = fault;
}

/* An entry's weight; or 0, with the fault logged, if its id must not be used. */
DEVICE float admit(const bh_entries *entries, int64_t entry, int64_t id) {
    if ((uint64_t)id >= entries->arrays.samples) {
        log_fault(entries, BH_FAULT_RANGE, entry, id, 0);
        return 0;
    }
    const float weight = entries->score_only ? 1 : entries->arrays.weights[id];
    if (weight == 0)
        log_fault(entries, BH_FAULT_UNPLANNED, entry, id, 0);
    return weight;
}

DEVICE void record(const bh_entries *entries, int64_t entry, int64_t id, double loss) {
    const float report = as_report(loss);
    keep_larger(entries->arrays.losses + id, report);
    for (int signal = 0; signal < entries->signal_count; signal++) {
        if (!entries->signals[signal])
            continue;
        const double value = value_at(entries->signal_dtype, entries->signals[signal], entry);
        atomicMax(entries->arrays.signals + (uint64_t)signal * entries->arrays.stride + id,
                  half_of_pair(report) << 32 | half_of_pair(as_report(value)));
    }
}

/* ---- Summing --------------------------------------------------------------------------------- */

typedef struct tally {
    double sum;
    long long count;
} tally;

DEVICE void add(tally *total, double sum, long long count) {
    total->sum += sum;
    total->count += count;
}

/* Gives each thread the sum over its group: the `width` neighbours, a power of two, that it is one
 * of. The tree is fixed. Every thread of the block must call this, with the same width. */
DEVICE tally group_sum(tally mine, unsigned width) {
    __shared__ tally by_warp[BH_MAX_THREADS_A_BLOCK / BH_WARP];
    for (unsigned distance = 1; distance < width && distance < BH_WARP; distance *= 2) {
        const double sum = __shfl_xor_sync(~0U, mine.sum, (int)distance);
        add(&mine, sum, __shfl_xor_sync(~0U, mine.count, (int)distance));
    }
    if (width <= BH_WARP)
        return mine;

    __syncthreads(); /* the call before this one may still be reading */
    if (threadIdx.x % BH_WARP == 0)
        by_warp[threadIdx.x / BH_WARP] = mine;
    __syncthreads();
    const tally *warps = by_warp + (threadIdx.x & ~(width - 1)) / BH_WARP;
    tally total = {0, 0};
    for (unsigned warp = 0; warp < width / BH_WARP; warp++)
        add(&total, warps[warp].sum, warps[warp].count);
    return total;
}

#endif

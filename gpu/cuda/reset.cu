/* A new epoch's arrays. -inf is no repeated byte, so cudaMemset cannot write it. */
#include <math.h>

#include "gpu/cuda/kernels.h"

BH_KERNEL(bh_reset_arrays, bh_reset_job, BH_THREADS) {
    const uint64_t thread = blockIdx.x * blockDim.x + threadIdx.x;
    const uint64_t threads = (uint64_t)gridDim.x * blockDim.x;
    for (uint64_t i = thread; i < job.arrays.stride; i += threads)
        job.arrays.losses[i] = -INFINITY;
    for (uint64_t i = thread; i < job.pairs; i += threads)
        job.arrays.signals[i] = 0;
    if (thread == 0)
        job.arrays.faults->count = 0;
}

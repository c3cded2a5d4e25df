/* A new epoch's ledger. -inf is no repeated byte, so cudaMemset cannot write it. */
#include <math.h>

#include "gpu/cuda/kernels.h"

BH_KERNEL(bh_reset_ledger, bh_reset_job, BH_THREADS) {
    const uint64_t thread = blockIdx.x * blockDim.x + threadIdx.x;
    const uint64_t threads = (uint64_t)gridDim.x * blockDim.x;
    for (uint64_t i = thread; i < job.ledger.stride; i += threads)
        job.ledger.losses[i] = -INFINITY;
    for (uint64_t i = thread; i < job.pairs; i += threads)
        job.ledger.signals[i] = 0;
    if (thread == 0)
        job.ledger.faults->count = 0;
}

/* A new epoch's ledger. -inf is no repeated byte, so cudaMemset cannot write it. */
#include <math.h>

#include "gpu/cuda/kernels.h"

BH_KERNEL(bh_reset_ledger, bh_reset_job, BH_THREADS) {
    const uint64_t thread = blockIdx.x * blockDim.x + threadIdx.x;
    for (uint64_t i = thread; i < job.length; i += (uint64_t)gridDim.x * blockDim.x)
        job.ledger.reports[i] = -INFINITY;
    if (thread == 0)
        job.ledger.faults->count = 0;
}

/* A pruner's memory on a GPU, and the copies that keep it in step with the host's. All of these
 * work in the current context, and have finished when they return. */
#ifndef BH_GPU_CUDA_GPU_COPY_H
#define BH_GPU_CUDA_GPU_COPY_H

#include <cuda_runtime_api.h>

#include "gpu/cuda/kernels.h"
#include "prune/devices.h"

typedef struct bh_gpu_copy {
    bh_device *device;
    bh_gpu_arrays arrays;

    /* Pinned. Copies pass through it piece by piece, so the engine's own arrays stay ordinary
     * memory, which a forked child inherits. */
    float *stage;
    size_t stage_length;
} bh_gpu_copy;

/* Set `device` first. The copy must be closed even if it fails to open. */
cudaError_t bh_gpu_copy_open(bh_gpu_copy *copy);
void bh_gpu_copy_close(bh_gpu_copy *copy);

cudaError_t bh_gpu_copy_begin_epoch(bh_gpu_copy *copy);

/* Waits for the device, then moves its log of faults into *log. */
cudaError_t bh_gpu_copy_take_faults(bh_gpu_copy *copy, bh_fault_log *log);

/* Merge the reports, on an idle device. The second is for a run without signals. */
cudaError_t bh_gpu_copy_merge_to_host(bh_gpu_copy *copy);
cudaError_t bh_gpu_copy_merge_to_device(bh_gpu_copy *copy);

#endif

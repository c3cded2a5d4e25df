/* A pruner's memory on a GPU, and the copies that keep it in step with the host's. All of these
 * work in the current context, and have finished when they return. */
#ifndef BH_GPU_CUDA_MIRROR_H
#define BH_GPU_CUDA_MIRROR_H

#include <cuda_runtime_api.h>

#include "gpu/cuda/kernels.h"
#include "prune/device.h"

typedef struct bh_mirror {
    bh_device *device;
    bh_ledger ledger;

    /* Pinned. Copies pass through it piece by piece, so the engine's own arrays stay ordinary
     * memory, which a forked child inherits. */
    float *stage;
    size_t stage_length;
} bh_mirror;

/* Set `device` first. The mirror must be closed even if it fails to open. */
cudaError_t bh_mirror_open(bh_mirror *mirror);
void bh_mirror_close(bh_mirror *mirror);

cudaError_t bh_mirror_begin_epoch(bh_mirror *mirror);

/* Waits for the device, then moves its log of faults into *log. */
cudaError_t bh_mirror_take_faults(bh_mirror *mirror, bh_fault_log *log);

/* Merge the reports, on an idle device. The second is for a run without signals. */
cudaError_t bh_mirror_merge_to_host(bh_mirror *mirror);
cudaError_t bh_mirror_merge_to_device(bh_mirror *mirror);

#endif

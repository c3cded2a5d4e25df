/* Shaping and launching the kernels, in the current context. */
#ifndef BH_GPU_CUDA_LAUNCH_H
#define BH_GPU_CUDA_LAUNCH_H

#include <cuda_runtime_api.h>

#include "gpu/cuda/kernels.h"
#include "prune/devices.h"

/* CUDA would otherwise load each at its first launch, which can wait and allocate. */
cudaError_t bh_load_kernels(void);

/* `signals` is how many the pruner has. */
cudaError_t bh_launch_step(const bh_gpu_arrays *arrays, size_t signals, const bh_step *step);

/* On the default stream. `length` is that of all the reports. */
cudaError_t bh_launch_reset(const bh_gpu_arrays *arrays, size_t signals);

/* `size` is that of one of the values. */
cudaError_t bh_launch_mask(void *values, size_t size, size_t count, const uint8_t *bits,
                           size_t first_bit, void *stream);

#endif

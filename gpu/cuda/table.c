/* CUDA as a device: each call enters the GPU's context, does its work and gives the host's back. */
#include "gpu/table.h"

#include <unistd.h>

#include "base/dtype.h"
#include "gpu/cuda/context.h"
#include "gpu/cuda/gpu_copy.h"
#include "gpu/cuda/launch.h"

typedef struct gpu {
    bh_cuda_context context;
    bh_gpu_copy copy;
    pid_t owner;
} gpu;

static bh_status open_gpu(bh_device *device, bh_error *error) {
    bh_cuda_context context;
    BH_TRY(bh_cuda_context_open(&context, device->index, error));
    gpu *self = device->state = bh_alloc(device->reports->domain->heap, sizeof *self);
    if (!self)
        return BH_FAIL_MEMORY(error, "opening the GPU");
    *self = (gpu){.context = context, .copy.device = device, .owner = getpid()};
    BH_IN_CONTEXT(&self->context, bh_gpu_copy_open(&self->copy), "making room on the GPU", error);
    return BH_OK;
}

/* A forked child, such as a loader's worker, may close its copy of a pruner but not call CUDA. */
static void close_gpu(bh_device *device) {
    gpu *self = device->state;
    CUcontext hosts;
    if (self && self->owner == getpid() && bh_cuda_enter(&self->context, &hosts) == cudaSuccess) {
        bh_gpu_copy_close(&self->copy);
        bh_cuda_leave(&self->context, hosts);
    }
    bh_free(self);
}

static bh_status begin_epoch(bh_device *device, bh_error *error) {
    gpu *self = device->state;
    BH_IN_CONTEXT(&self->context, bh_gpu_copy_begin_epoch(&self->copy),
                  "sending the plan's weights", error);
    return BH_OK;
}

static bh_status check_alignment(const bh_step *step, size_t signals, bh_error *error) {
    const bh_batch *batch = step->batch;
    BH_TRY(bh_cuda_require_aligned(batch->ids, sizeof(int64_t), "ids", error));
    BH_TRY(bh_cuda_require_aligned(batch->losses, bh_dtype_size(batch->dtype), "losses", error));
    BH_TRY(bh_cuda_require_aligned(batch->weights, sizeof(float), "weights", error));
    for (size_t i = 0; batch->signals && i < signals; i++)
        BH_TRY(bh_cuda_require_aligned(batch->signals[i], bh_dtype_size(batch->signal_dtype),
                                       "signals", error));
    if (step->tokens)
        BH_TRY(bh_cuda_require_aligned(step->tokens->offsets, sizeof(int64_t), "offsets", error));
    BH_TRY(bh_cuda_require_aligned(step->totals, sizeof(double), "totals", error));
    BH_TRY(bh_cuda_require_aligned(step->mean, sizeof(double), "mean", error));
    return bh_cuda_require_aligned(step->rounded_mean, sizeof(float), "mean", error);
}

static bh_status observe(bh_device *device, const bh_step *step, bh_error *error) {
    gpu *self = device->state;
    const size_t signals = device->reports->channels - 1;
    BH_TRY(check_alignment(step, signals, error));
    BH_IN_CONTEXT(&self->context, bh_launch_step(&self->copy.arrays, signals, step),
                  "launching a report", error);
    return BH_OK;
}

static bh_status wait_for_gpu(bh_device *device, bh_error *error) {
    gpu *self = device->state;
    bh_fault_log log = {0};
    BH_IN_CONTEXT(&self->context, bh_gpu_copy_take_faults(&self->copy, &log), "waiting for the GPU",
                  error);
    if (log.count == 0)
        return BH_OK;
    bh_error cause;
    bh_device_blame(device, log.first, &cause);
    return BH_FAIL(error, BH_ERROR_ARGUMENT,
                   "GPU %d left %llu sample%s out of earlier reports: %.900s", device->index,
                   log.count, log.count == 1 ? "" : "s", cause.message);
}

static bh_status collect(bh_device *device, bh_error *error) {
    gpu *self = device->state;
    BH_IN_CONTEXT(&self->context, bh_gpu_copy_merge_to_host(&self->copy), "fetching the losses",
                  error);
    return BH_OK;
}

static bh_status lend(bh_device *device, float **reports, bh_error *error) {
    gpu *self = device->state;
    BH_IN_CONTEXT(&self->context, bh_gpu_copy_merge_to_device(&self->copy),
                  "sending the host's losses", error);
    *reports = self->copy.arrays.losses;
    return BH_OK;
}

const bh_device_table bh_cuda_table = {
    .count = bh_cuda_count,
    .open = open_gpu,
    .close = close_gpu,
    .begin_epoch = begin_epoch,
    .observe = observe,
    .wait = wait_for_gpu,
    .collect = collect,
    .lend = lend,
};



#include "gpu/cuda/gpu_copy.h"

#include <string.h>

#include "base/smaller.h"
#include "gpu/cuda/launch.h"

#define CUDA_TRY(call)                     \
    do {                                   \
        const cudaError_t tried_ = (call); \
        if (tried_ != cudaSuccess)         \
            return tried_;                 \
    } while (0)

enum {
    LONGEST_STAGE = (8 << 20) / sizeof(float)
};

cudaError_t bh_gpu_copy_open(bh_gpu_copy *copy) {
    bh_device *device = copy->device;
    const bh_domain *domain = device->reports->domain;
    const size_t stride = bh_reports_stride(device->reports);
    const size_t pairs = (device->reports->channels - 1) * stride;
    const size_t bytes =
        2 * stride * sizeof(float) + pairs * sizeof(bh_pair) + sizeof(bh_fault_log);
    CUDA_TRY(bh_load_kernels());

    void *memory;
    CUDA_TRY(cudaMalloc(&memory, bytes));
    float *floats = memory;
    bh_pair *signals = (void *)(floats + 2 * stride);
    copy->arrays = (bh_gpu_arrays){
        .losses = floats,
        .weights = floats + stride,
        .signals = signals,
        .faults = (void *)(signals + pairs),
        .samples = domain->length,
        .stride = stride,
    };
    device->device_bytes = bytes;

    copy->stage_length = stride < LONGEST_STAGE ? stride : LONGEST_STAGE;
    CUDA_TRY(cudaMallocHost(&memory, copy->stage_length * sizeof(float)));
    copy->stage = memory;
    device->pinned_bytes = copy->stage_length * sizeof(float);
    return cudaSuccess;
}

void bh_gpu_copy_close(bh_gpu_copy *copy) {
    cudaDeviceSynchronize();
    cudaFree(copy->arrays.losses);
    cudaFreeHost(copy->stage);
}

/* ---- Through the stage ----------------------------------------------------------------------- */

static size_t piece_length(const bh_gpu_copy *copy, size_t first, size_t end) {
    return end - first < copy->stage_length ? end - first : copy->stage_length;
}

/* With pinned memory, cudaMemcpy returns only once the copy is done, in either direction. */
static cudaError_t download(bh_gpu_copy *copy, const float *source, size_t count) {
    return cudaMemcpy(copy->stage, source, count * sizeof(float), cudaMemcpyDeviceToHost);
}

static cudaError_t upload(bh_gpu_copy *copy, float *target, size_t count) {
    return cudaMemcpy(target, copy->stage, count * sizeof(float), cudaMemcpyHostToDevice);
}

/* ---- Weights and faults ---------------------------------------------------------------------- */

/* `first` and `count` are whole blocks. */
static void stage_weights(bh_gpu_copy *copy, size_t first, size_t count) {
    const bh_mask *planned = bh_device_planned(copy->device);
    const bh_weights *weights = &copy->device->epoch_state->sealed.weights;
    memset(copy->stage, 0, count * sizeof(float));
    for (size_t word = first / 64; planned && word < (first + count) / 64; word++)
        for (uint64_t bits = planned->words[word]; bits; bits &= bits - 1) {
            const size_t id = word * 64 + (size_t)__builtin_ctzll(bits);
            copy->stage[id - first] = bh_weight_of(weights, id);
        }
}

cudaError_t bh_gpu_copy_begin_epoch(bh_gpu_copy *copy) {
    const bh_gpu_arrays *arrays = &copy->arrays;
    CUDA_TRY(cudaDeviceSynchronize());
    CUDA_TRY(bh_launch_reset(arrays, copy->device->reports->channels - 1));
    for (size_t first = 0; first < arrays->stride; first += copy->stage_length) {
        const size_t count = piece_length(copy, first, arrays->stride);
        stage_weights(copy, first, count);
        CUDA_TRY(upload(copy, arrays->weights + first, count));
    }
    return cudaDeviceSynchronize();
}

cudaError_t bh_gpu_copy_take_faults(bh_gpu_copy *copy, bh_fault_log *log) {
    float *on_device = (void *)copy->arrays.faults;
    const size_t length = sizeof *log / sizeof(float);
    CUDA_TRY(cudaDeviceSynchronize());
    CUDA_TRY(download(copy, on_device, length));
    memcpy(log, copy->stage, sizeof *log);
    if (log->count == 0)
        return cudaSuccess;
    memset(copy->stage, 0, sizeof *log);
    return upload(copy, on_device, length);
}

/* ---- Reports --------------------------------------------------------------------------------- */

static float from_half_of_pair(uint32_t half) {
    const uint32_t bits = half >> 31 ? half & 0x7fffffffU : ~half;
    float report;
    memcpy(&report, &bits, sizeof report);
    return report;
}

static cudaError_t merge_signal_to_host(bh_gpu_copy *copy, size_t channel) {
    const size_t stride = copy->arrays.stride;
    const bh_pair *own = copy->arrays.signals + (channel - 1) * stride;
    const size_t piece = copy->stage_length * sizeof(float) / sizeof(bh_pair);
    for (size_t first = 0; first < stride; first += piece) {
        const size_t count = bh_smaller(piece, stride - first);
        CUDA_TRY(cudaMemcpy(copy->stage, own + first, count * sizeof *own, cudaMemcpyDeviceToHost));
        for (size_t i = 0; i < count; i++) {
            bh_pair pair;
            memcpy(&pair, (const char *)copy->stage + i * sizeof pair, sizeof pair);
            if (pair)
                bh_report_signal(copy->device->reports, channel, first + i,
                                 from_half_of_pair((uint32_t)(pair >> 32)),
                                 from_half_of_pair((uint32_t)pair));
        }
    }
    return cudaSuccess;
}

cudaError_t bh_gpu_copy_merge_to_host(bh_gpu_copy *copy) {
    bh_reports *reports = copy->device->reports;
    const size_t stride = copy->arrays.stride;
    for (size_t first = 0; first < stride; first += copy->stage_length) {
        const size_t count = piece_length(copy, first, stride);
        CUDA_TRY(download(copy, copy->arrays.losses + first, count));
        for (size_t i = 0; i < count; i++)
            bh_report_loss(reports, first + i, copy->stage[i]);
    }
    for (size_t channel = 1; channel < reports->channels; channel++)
        CUDA_TRY(merge_signal_to_host(copy, channel));
    return cudaSuccess;
}

static bool any_report(const float *reports, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (reports[i] > -INFINITY)
            return true;
    return false;
}

cudaError_t bh_gpu_copy_merge_to_device(bh_gpu_copy *copy) {
    const size_t stride = copy->arrays.stride;
    for (size_t first = 0; first < stride; first += copy->stage_length) {
        const size_t count = piece_length(copy, first, stride);
        const float *hosts = copy->device->reports->fresh[BH_LOSS_CHANNEL] + first;
        if (!any_report(hosts, count)) /* a host that reports on the device alone sends nothing */
            continue;
        CUDA_TRY(download(copy, copy->arrays.losses + first, count));
        for (size_t i = 0; i < count; i++)
            bh_merge_report(&copy->stage[i], hosts[i]);
        CUDA_TRY(upload(copy, copy->arrays.losses + first, count));
    }
    return cudaSuccess;
}

#include "gpu/cuda/mirror.h"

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

cudaError_t bh_mirror_open(bh_mirror *mirror) {
    bh_device *device = mirror->device;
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
    mirror->ledger = (bh_ledger){
        .losses = floats,
        .weights = floats + stride,
        .signals = signals,
        .faults = (void *)(signals + pairs),
        .samples = domain->length,
        .stride = stride,
    };
    device->device_bytes = bytes;

    mirror->stage_length = stride < LONGEST_STAGE ? stride : LONGEST_STAGE;
    CUDA_TRY(cudaMallocHost(&memory, mirror->stage_length * sizeof(float)));
    mirror->stage = memory;
    device->pinned_bytes = mirror->stage_length * sizeof(float);
    return cudaSuccess;
}

void bh_mirror_close(bh_mirror *mirror) {
    cudaDeviceSynchronize();
    cudaFree(mirror->ledger.losses);
    cudaFreeHost(mirror->stage);
}

/* ---- Through the stage ----------------------------------------------------------------------- */

static size_t piece_length(const bh_mirror *mirror, size_t first, size_t end) {
    return end - first < mirror->stage_length ? end - first : mirror->stage_length;
}

/* With pinned memory, cudaMemcpy returns only once the copy is done, in either direction. */
static cudaError_t download(bh_mirror *mirror, const float *source, size_t count) {
    return cudaMemcpy(mirror->stage, source, count * sizeof(float), cudaMemcpyDeviceToHost);
}

static cudaError_t upload(bh_mirror *mirror, float *target, size_t count) {
    return cudaMemcpy(target, mirror->stage, count * sizeof(float), cudaMemcpyHostToDevice);
}

/* ---- Weights and faults ---------------------------------------------------------------------- */

/* `first` and `count` are whole blocks. */
static void stage_weights(bh_mirror *mirror, size_t first, size_t count) {
    const bh_mask *planned = bh_device_planned(mirror->device);
    const bh_weights *weights = &mirror->device->course->lineup.weights;
    memset(mirror->stage, 0, count * sizeof(float));
    for (size_t word = first / 64; planned && word < (first + count) / 64; word++)
        for (uint64_t bits = planned->words[word]; bits; bits &= bits - 1) {
            const size_t id = word * 64 + (size_t)__builtin_ctzll(bits);
            mirror->stage[id - first] = bh_weight_of(weights, id);
        }
}

cudaError_t bh_mirror_begin_epoch(bh_mirror *mirror) {
    const bh_ledger *ledger = &mirror->ledger;
    CUDA_TRY(cudaDeviceSynchronize());
    CUDA_TRY(bh_launch_reset(ledger, mirror->device->reports->channels - 1));
    for (size_t first = 0; first < ledger->stride; first += mirror->stage_length) {
        const size_t count = piece_length(mirror, first, ledger->stride);
        stage_weights(mirror, first, count);
        CUDA_TRY(upload(mirror, ledger->weights + first, count));
    }
    return cudaDeviceSynchronize();
}

cudaError_t bh_mirror_take_faults(bh_mirror *mirror, bh_fault_log *log) {
    float *on_device = (void *)mirror->ledger.faults;
    const size_t length = sizeof *log / sizeof(float);
    CUDA_TRY(cudaDeviceSynchronize());
    CUDA_TRY(download(mirror, on_device, length));
    memcpy(log, mirror->stage, sizeof *log);
    if (log->count == 0)
        return cudaSuccess;
    memset(mirror->stage, 0, sizeof *log);
    return upload(mirror, on_device, length);
}

/* ---- Reports --------------------------------------------------------------------------------- */

static float from_half_of_pair(uint32_t half) {
    const uint32_t bits = half >> 31 ? half & 0x7fffffffU : ~half;
    float report;
    memcpy(&report, &bits, sizeof report);
    return report;
}

static cudaError_t merge_signal_to_host(bh_mirror *mirror, size_t channel) {
    const size_t stride = mirror->ledger.stride;
    const bh_pair *own = mirror->ledger.signals + (channel - 1) * stride;
    const size_t piece = mirror->stage_length * sizeof(float) / sizeof(bh_pair);
    for (size_t first = 0; first < stride; first += piece) {
        const size_t count = bh_smaller(piece, stride - first);
        CUDA_TRY(
            cudaMemcpy(mirror->stage, own + first, count * sizeof *own, cudaMemcpyDeviceToHost));
        for (size_t i = 0; i < count; i++) {
            bh_pair pair;
            memcpy(&pair, (const char *)mirror->stage + i * sizeof pair, sizeof pair);
            if (pair)
                bh_report_signal(mirror->device->reports, channel, first + i,
                                 from_half_of_pair((uint32_t)(pair >> 32)),
                                 from_half_of_pair((uint32_t)pair));
        }
    }
    return cudaSuccess;
}

cudaError_t bh_mirror_merge_to_host(bh_mirror *mirror) {
    bh_reports *reports = mirror->device->reports;
    const size_t stride = mirror->ledger.stride;
    for (size_t first = 0; first < stride; first += mirror->stage_length) {
        const size_t count = piece_length(mirror, first, stride);
        CUDA_TRY(download(mirror, mirror->ledger.losses + first, count));
        for (size_t i = 0; i < count; i++)
            bh_report_loss(reports, first + i, mirror->stage[i]);
    }
    for (size_t channel = 1; channel < reports->channels; channel++)
        CUDA_TRY(merge_signal_to_host(mirror, channel));
    return cudaSuccess;
}

static bool any_report(const float *reports, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (reports[i] > -INFINITY)
            return true;
    return false;
}

cudaError_t bh_mirror_merge_to_device(bh_mirror *mirror) {
    const size_t stride = mirror->ledger.stride;
    for (size_t first = 0; first < stride; first += mirror->stage_length) {
        const size_t count = piece_length(mirror, first, stride);
        const float *hosts = mirror->device->reports->fresh[BH_LOSS_CHANNEL] + first;
        if (!any_report(hosts, count)) /* a host that reports on the device alone sends nothing */
            continue;
        CUDA_TRY(download(mirror, mirror->ledger.losses + first, count));
        for (size_t i = 0; i < count; i++)
            bh_merge_report(&mirror->stage[i], hosts[i]);
        CUDA_TRY(upload(mirror, mirror->ledger.losses + first, count));
    }
    return cudaSuccess;
}

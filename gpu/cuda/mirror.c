#include "gpu/cuda/mirror.h"

#include <string.h>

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
    const size_t length = device->reports->channels * stride;
    const size_t bytes = (length + stride) * sizeof(float) + sizeof(bh_fault_log);
    CUDA_TRY(bh_load_kernels());

    void *memory;
    CUDA_TRY(cudaMalloc(&memory, bytes));
    float *floats = memory;
    mirror->ledger = (bh_ledger){
        .reports = floats,
        .weights = floats + length,
        .faults = (void *)(floats + length + stride),
        .samples = domain->length,
        .stride = stride,
    };
    device->device_bytes = bytes;

    mirror->stage_length = length < LONGEST_STAGE ? length : LONGEST_STAGE;
    CUDA_TRY(cudaMallocHost(&memory, mirror->stage_length * sizeof(float)));
    mirror->stage = memory;
    device->pinned_bytes = mirror->stage_length * sizeof(float);
    return cudaSuccess;
}

void bh_mirror_close(bh_mirror *mirror) {
    cudaDeviceSynchronize();
    cudaFree(mirror->ledger.reports);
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
    CUDA_TRY(bh_launch_reset(ledger, mirror->device->reports->channels * ledger->stride));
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

static void merge(float *restrict into, const float *restrict from, size_t count) {
    for (size_t i = 0; i < count; i++)
        into[i] = from[i] > into[i] ? from[i] : into[i];
}

static bool any_report(const float *reports, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (reports[i] > -INFINITY)
            return true;
    return false;
}

static cudaError_t merge_piece_to_host(bh_mirror *mirror, float *hosts, float *own, size_t count) {
    CUDA_TRY(download(mirror, own, count));
    merge(hosts, mirror->stage, count);
    return cudaSuccess;
}

/* A host that reports on the device alone has nothing to send. */
static cudaError_t merge_piece_to_device(bh_mirror *mirror, float *hosts, float *own,
                                         size_t count) {
    if (!any_report(hosts, count))
        return cudaSuccess;
    CUDA_TRY(download(mirror, own, count));
    merge(mirror->stage, hosts, count);
    return upload(mirror, own, count);
}

static cudaError_t for_pieces(bh_mirror *mirror,
                              cudaError_t (*run)(bh_mirror *, float *, float *, size_t)) {
    const bh_reports *reports = mirror->device->reports;
    const size_t stride = mirror->ledger.stride;
    for (size_t channel = 0; channel < reports->channels; channel++)
        for (size_t first = 0; first < stride; first += mirror->stage_length)
            CUDA_TRY(run(mirror, reports->fresh[channel] + first,
                         mirror->ledger.reports + channel * stride + first,
                         piece_length(mirror, first, stride)));
    return cudaSuccess;
}

cudaError_t bh_mirror_merge_to_host(bh_mirror *mirror) {
    return for_pieces(mirror, merge_piece_to_host);
}

cudaError_t bh_mirror_merge_to_device(bh_mirror *mirror) {
    return for_pieces(mirror, merge_piece_to_device);
}



#include "gpu/cuda/launch.h"

#include "base/dtype.h"
#include "base/smaller.h"

/* These two are reasoned from the hardware's sizes, not yet measured on it. */
enum {
    NARROWEST_GROUP = 4, /* its loads cover two 32-byte sectors */
    VECTORS_A_THREAD = 8 /* of a row, so that its group's sum costs little beside the loads */
};

cudaError_t bh_load_kernels(void) {
    const void *const kernels[] = {bh_observe_samples, bh_observe_tokens, bh_reset_arrays};
    struct cudaFuncAttributes attributes;
    cudaError_t result = cudaSuccess;
    for (size_t i = 0; result == cudaSuccess && i < sizeof kernels / sizeof *kernels; i++)
        result = cudaFuncGetAttributes(&attributes, kernels[i]);
    return result;
}

static cudaError_t launch(const void *kernel, void *job, unsigned blocks, unsigned threads,
                          void *stream) {
    return cudaLaunchKernel(kernel, (dim3){blocks, 1, 1}, (dim3){threads, 1, 1}, &job, 0, stream);
}

static unsigned blocks_for(int64_t items, int64_t items_a_block) {
    const int64_t blocks = items > 0 ? (items - 1) / items_a_block + 1 : 1;
    return blocks < BH_MAX_GRID ? (unsigned)blocks : BH_MAX_GRID;
}

/* The first power of two from `least` on that reaches `wanted`, or else `most`. */
static unsigned power_of_two(int64_t wanted, unsigned least, unsigned most) {
    unsigned power = least;
    while (power < wanted && power < most)
        power *= 2;
    return power;
}

static bh_entries entries_of(const bh_gpu_arrays *arrays, size_t signals, const bh_step *step) {
    const bh_batch *batch = step->batch;
    bh_entries entries = {
        .arrays = *arrays,
        .count = batch->count,
        .ids = batch->ids,
        .losses = batch->losses,
        .weights = batch->weights,
        .dtype = batch->dtype,
        .signal_dtype = batch->signal_dtype,
        .signal_count = batch->signals ? (int)signals : 0,
        .score_only = step->score_only,
    };
    for (size_t signal = 0; batch->signals && signal < signals; signal++)
        entries.signals[signal] = batch->signals[signal];
    return entries;
}

/* A batch is small beside a GPU, so one block takes its mean, and needs no memory to do it in. */
static cudaError_t launch_samples(bh_entries entries, const bh_step *step) {
    bh_samples_job job = {entries, step->mean, step->rounded_mean};
    const unsigned threads = power_of_two(entries.count, BH_WARP, BH_MAX_THREADS_A_BLOCK);
    const bool reduces = job.mean || job.rounded_mean;
    return launch(bh_observe_samples, &job, reduces ? 1 : blocks_for(entries.count, threads),
                  threads, step->stream);
}

/* Too few rows to keep the memory busy are split, as far as each part fills a block's loads. */
static unsigned parts_a_row(int64_t rows, int64_t vectors_a_row) {
    if (rows == 0 || rows > BH_THREADS)
        return 1;
    const int64_t worthwhile = vectors_a_row / ((int64_t)BH_THREADS * BH_VECTORS_IN_FLIGHT);
    const int64_t parts = worthwhile < BH_MAX_GRID / rows ? worthwhile : BH_MAX_GRID / rows;
    return parts > 1 ? (unsigned)parts : 1;
}

static cudaError_t launch_tokens(bh_entries entries, const bh_step *step) {
    const bh_tokens *tokens = step->tokens;
    const int64_t rows = entries.count;
    const int64_t tokens_a_row = tokens->offsets && rows ? tokens->length / rows : tokens->length;
    const size_t tokens_a_vector = BH_VECTOR_BYTES / bh_dtype_size(entries.dtype);
    const int64_t vectors_a_row = tokens_a_row / (int64_t)tokens_a_vector;
    bh_tokens_job job = {
        .entries = entries,
        .length = tokens->length,
        .offsets = tokens->offsets,
        .mask = tokens->mask,
        .totals = (void *)step->totals,
        .width = power_of_two(vectors_a_row / VECTORS_A_THREAD, NARROWEST_GROUP, BH_THREADS),
        .parts = parts_a_row(rows, vectors_a_row),
        .aligned = (uintptr_t)entries.losses % BH_VECTOR_BYTES == 0 &&
                   (uintptr_t)tokens->mask % tokens_a_vector == 0,
    };
    const unsigned blocks =
        job.parts > 1 ? (unsigned)rows * job.parts : blocks_for(rows, BH_THREADS / job.width);
    return launch(bh_observe_tokens, &job, blocks, BH_THREADS, step->stream);
}

cudaError_t bh_launch_step(const bh_gpu_arrays *arrays, size_t signals, const bh_step *step) {
    const bh_entries entries = entries_of(arrays, signals, step);
    return step->tokens ? launch_tokens(entries, step) : launch_samples(entries, step);
}

cudaError_t bh_launch_reset(const bh_gpu_arrays *arrays, size_t signals) {
    bh_reset_job job = {*arrays, signals * arrays->stride};
    return launch(bh_reset_arrays, &job, blocks_for((int64_t)arrays->stride, BH_BLOCK), BH_THREADS,
                  NULL);
}

cudaError_t bh_launch_mask(void *values, size_t size, size_t count, const uint8_t *bits,
                           size_t first_bit, void *stream) {
    const size_t head = bh_smaller(-(uintptr_t)values % BH_VECTOR_BYTES / size, count);
    bh_mask_job job = {
        .values = values,
        .bits = bits,
        .first_bit = first_bit,
        .count = count,
        .head = head,
        .vectors = (count - head) / (BH_VECTOR_BYTES / size),
        .size = (unsigned)size,
    };
    return launch(bh_mask_weights, &job, blocks_for((int64_t)job.vectors, BH_THREADS), BH_THREADS,
                  stream);
}

/* The kernels and their arguments, as both nvcc and the C code that launches them see them.
 *
 * To add one, declare it here and write it in a .cu file, in CUDA that is also C. Load and launch
 * it in launch.c, and list it in tests/gpu/emulator/kernels.c. Test it with the arrays of
 * tests/gpu/support/place.h, which serve the CPU, the emulator and a GPU. */
#ifndef BH_GPU_CUDA_KERNELS_H
#define BH_GPU_CUDA_KERNELS_H

#include "billhook/cuda.h"
#include "prune/fault.h"

/* A kernel takes one struct, `job`. To C it is a function whose address cudaLaunchKernel takes. */
#ifdef __CUDACC__
#define BH_KERNEL(name, type, threads) \
    extern "C" __global__ void __launch_bounds__(threads) name(const __grid_constant__ type job)
#else
#define BH_KERNEL(name, type, threads) void name(const type job)
#endif

/* The shapes of launches never depend on the GPU, so neither does the order of a sum. */
enum {
    BH_WARP = 32,
    BH_THREADS = 256,
    BH_MAX_THREADS_A_BLOCK = 1024,
    BH_MAX_GRID = 1024,
    BH_VECTOR_BYTES = 16,
    BH_VECTORS_IN_FLIGHT = 4 /* loads that a thread starts before it uses the first */
};

typedef struct bh_fault_log {
    unsigned long long count;
    bh_fault first;
} bh_fault_log;

/* A loss in the upper half and its signal in the lower, so that one atomic maximum keeps them
 * together. Each is a float's bits, with the sign flipped if it is positive and all flipped if it
 * is negative, which orders them like the floats. 0 is no report. */
typedef unsigned long long bh_pair;

/* A pruner's memory on the device. It never moves, which is what keeps a graph valid. */
typedef struct bh_gpu_arrays {
    float *losses;    /* laid out like the host's */
    bh_pair *signals; /* one signal after the other */
    float *weights;   /* one a sample; 0 outside the plan */
    bh_fault_log *faults;
    uint64_t samples;
    uint64_t stride; /* from one signal to the next */
} bh_gpu_arrays;

typedef struct bh_entries {
    bh_gpu_arrays arrays;
    int64_t count;
    const int64_t *ids;
    const void *losses;
    const void *signals[BH_MAX_SIGNALS];
    float *weights;
    bh_dtype dtype;
    bh_dtype signal_dtype;
    int signal_count;
    bool score_only;
} bh_entries;

/* With a mean to take, the grid is one block. Its size is a power of two, and at least a warp. */
typedef struct bh_samples_job {
    bh_entries entries;
    double *mean;
    float *rounded_mean;
} bh_samples_job;
BH_KERNEL(bh_observe_samples, bh_samples_job, BH_MAX_THREADS_A_BLOCK);

/* Blocks have BH_THREADS threads. Either a group of `width` threads adds up each row, or, if
 * `parts` is above 1, that many blocks do, and there are at most BH_THREADS rows. */
typedef struct bh_tokens_job {
    bh_entries entries;
    int64_t length;
    const int64_t *offsets;
    const uint8_t *mask;
    bh_cuda_totals *totals;
    unsigned width; /* a power of two */
    unsigned parts;
    bool aligned; /* the losses and the mask start where a vector load can */
} bh_tokens_job;
BH_KERNEL(bh_observe_tokens, bh_tokens_job, BH_THREADS);

/* Forgets all reports and faults. */
typedef struct bh_reset_job {
    bh_gpu_arrays arrays;
    uint64_t pairs;
} bh_reset_job;
BH_KERNEL(bh_reset_arrays, bh_reset_job, BH_THREADS);

/* Of `count` weights, the first `head` lie before the first of `vectors` whole, aligned vectors. */
typedef struct bh_mask_job {
    void *values;
    const uint8_t *bits;
    uint64_t first_bit;
    uint64_t count;
    uint64_t head;
    uint64_t vectors;
    unsigned size; /* of a weight: 2 or 4 bytes */
} bh_mask_job;
BH_KERNEL(bh_mask_weights, bh_mask_job, BH_THREADS);

#endif

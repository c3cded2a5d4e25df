/* The library's kernels, compiled from the same source as for a GPU. A new one takes two lines. */
#include "gpu/emulator/language.h"
#include "gpu/emulator/streams.h"

#include "gpu/cuda/mask.cu"
#include "gpu/cuda/reset.cu"
#include "gpu/cuda/samples.cu"
#include "gpu/cuda/tokens.cu"

#define EMULATE(name, type, max_threads)                                                          \
    static void call_##name(const void *job) {                                                    \
        name(*(const type *)job);                                                                 \
    }                                                                                             \
    __attribute__((constructor)) static void register_##name(void) {                              \
        kernels_register((kernel){(const void *)(name), call_##name, sizeof(type), max_threads}); \
    }

EMULATE(bh_reset_arrays, bh_reset_job, BH_THREADS)
EMULATE(bh_observe_samples, bh_samples_job, BH_MAX_THREADS_A_BLOCK)
EMULATE(bh_observe_tokens, bh_tokens_job, BH_THREADS)
EMULATE(bh_mask_weights, bh_mask_job, BH_THREADS)

#include "column/domain.h"

#include "base/parallel.h"
#include "column/kernels.h"

const bh_kernels *bh_fastest_kernels(void) {
#ifdef BH_HAVE_AVX2
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2"))
        return &bh_avx2_kernels;
#endif
    return &bh_scalar_kernels;
}

/* Starting a thread costs about as much as one pass over this many blocks. */
enum {
    MIN_SLICE_BLOCKS = 64
};

bh_domain bh_domain_make(bh_heap *heap, size_t length, int threads, bool scalar_only) {
    return (bh_domain){
        .heap = heap,
        .kernels = scalar_only ? &bh_scalar_kernels : bh_fastest_kernels(),
        .threads = threads,
        .length = length,
        .blocks = (length + BH_BLOCK - 1) / BH_BLOCK,
    };
}

typedef struct slicing {
    bh_slice_fn run;
    void *job;
    size_t blocks;
    size_t slice_blocks;
} slicing;

static void run_slice(void *job, size_t index, int worker) {
    const slicing *cut = job;
    const size_t first = index * cut->slice_blocks;
    const size_t end = first + cut->slice_blocks;
    cut->run(cut->job, (bh_slice){index, first, end < cut->blocks ? end : cut->blocks, worker});
}

size_t bh_for_slices(const bh_domain *domain, bh_slice_fn run, void *job) {
    size_t slice_blocks = (domain->blocks + BH_MAX_SLICES - 1) / BH_MAX_SLICES;
    if (slice_blocks < MIN_SLICE_BLOCKS)
        slice_blocks = MIN_SLICE_BLOCKS;
    slicing cut = {run, job, domain->blocks, slice_blocks};
    const size_t slices = (domain->blocks + slice_blocks - 1) / slice_blocks;
    bh_parallel(domain->threads, slices, run_slice, &cut);
    return slices;
}

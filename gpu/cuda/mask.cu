/* Applies a sparsity mask: clears every weight whose bit is 0, which makes it +0 in any type. */
#include "gpu/cuda/common.cuh"

/* The low `count` bits of the result, at most 8, are those of the weights from `first` on. No byte
 * is read that holds none of them. */
DEVICE unsigned bits_at(const bh_mask_job *job, uint64_t first, unsigned count) {
    const uint64_t bit = job->first_bit + first;
    const unsigned low = __ldg(job->bits + bit / 8);
    const unsigned high = __ldg(job->bits + (bit + count - 1) / 8);
    return (low | high << 8) >> bit % 8;
}

/* What is left of a vector's `word`th 32 bits. */
DEVICE unsigned keep_of(unsigned bits, unsigned word, unsigned size) {
    if (size == 4)
        return 0U - (bits >> word & 1);
    const unsigned pair = bits >> 2 * word;
    return (pair & 1 ? 0xffffU : 0) | (pair & 2 ? 0xffff0000U : 0);
}

DEVICE void mask_one(const bh_mask_job *job, uint64_t index) {
    if (bits_at(job, index, 1) & 1)
        return;
    if (job->size == 4)
        ((uint32_t *)job->values)[index] = 0;
    else
        ((uint16_t *)job->values)[index] = 0;
}

BH_KERNEL(bh_mask_weights, bh_mask_job, BH_THREADS) {
    const uint64_t thread = blockIdx.x * blockDim.x + threadIdx.x;
    const unsigned width = BH_VECTOR_BYTES / job.size;
    uint4 *vectors = (uint4 *)((char *)job.values + job.head * job.size);
    for (uint64_t i = thread; i < job.vectors; i += (uint64_t)gridDim.x * blockDim.x) {
        const unsigned bits = bits_at(&job, job.head + i * width, width);
        uint4 vector = vectors[i];
        vector.x &= keep_of(bits, 0, job.size);
        vector.y &= keep_of(bits, 1, job.size);
        vector.z &= keep_of(bits, 2, job.size);
        vector.w &= keep_of(bits, 3, job.size);
        vectors[i] = vector;
    }

    /* Fewer than a vector's weights lie at each end. */
    const uint64_t in_tail = job.head + job.vectors * width + thread;
    if (thread < job.head)
        mask_one(&job, thread);
    if (in_tail < job.count)
        mask_one(&job, in_tail);
}

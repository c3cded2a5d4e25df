/* A loss for each sample: looks up the weights, records the losses and takes their weighted mean.
 */
#include "gpu/cuda/common.cuh"

BH_KERNEL(bh_observe_samples, bh_samples_job, BH_MAX_THREADS_A_BLOCK) {
    const bh_entries *entries = &job.entries;
    const int64_t threads = (int64_t)gridDim.x * blockDim.x;
    tally mine = {0, 0};
    for (int64_t entry = blockIdx.x * blockDim.x + threadIdx.x; entry < entries->count;
         entry += threads) {
        const int64_t id = entries->ids[entry];
        const double loss = value_at(entries->dtype, entries->losses, entry);
        const float weight = admit(entries, entry, id);
        if (entries->weights && !entries->score_only)
            entries->weights[entry] = weight;
        if (weight == 0)
            continue;
        mine.sum += weight * loss;
        record(entries, entry, id, loss);
    }
    if (!job.mean && !job.rounded_mean)
        return;

    const double sum = group_sum(mine, blockDim.x).sum;
    if (threadIdx.x != 0)
        return;
    const double mean = entries->count ? sum / (double)entries->count : 0;
    if (job.mean)
        *job.mean = mean;
    if (job.rounded_mean)
        *job.rounded_mean = (float)mean;
}

/* The calls that need to know several parts: every kind of checkpoint, and the GPU's table. */

#include "billhook.h"

#include "base/error.h"
#include "billhook/cuda.h"
#include "gpu/table.h"
#include "mix/mixer.h"
#include "prune/pruner.h"
#include "sparsity/sparsity.h"

const char *bh_version(void) {
    return BH_VERSION;
}

bh_status bh_checkpoint_describe(const char *path, bh_event_fn receive, void *user,
                                 bh_error *error) {
    if (!receive)
        return BH_FAIL(error, BH_ERROR_ARGUMENT, "the callback for the description is NULL");
    bh_heap heap = {0};
    bh_events events = {.heap = &heap, .on_event = receive, .user = user};
    switch (bh_container_kind_of(path)) {
    case BH_CONTAINER_MASK:
        return bh_weight_mask_describe(path, &events, error);
    case BH_CONTAINER_SPARSITY:
        return bh_job_describe(&bh_sparsity_job, path, &events, error);
    case BH_CONTAINER_MIX:
        return bh_job_describe(&bh_mixer_job, path, &events, error);
    default: /* which also says what is wrong with a file of no kind */
        return bh_job_describe(&bh_pruner_job, path, &events, error);
    }
}

bh_status bh_cuda_devices(int32_t *count, bh_error *error) {
    int32_t unwanted;
    return bh_cuda_table.count(count ? count : &unwanted, error);
}

bh_status bh_cuda_attach(bh_pruner *pruner, int32_t device) {
    return bh_devices_attach(&pruner->devices, &bh_cuda_table, device, &pruner->runner.error);
}

void bh_cuda_detach(bh_pruner *pruner) {
    bh_devices_detach(&pruner->devices, &pruner->runner.events);
}

bh_status bh_cuda_wait(bh_pruner *pruner) {
    return bh_devices_wait(&pruner->devices, &pruner->runner.error);
}

/* The one file that knows all the parts: it hands the engine the tables that it calls through. */
#include "billhook.h"

#include "base/error.h"
#include "billhook/cuda.h"
#include "gpu/table.h"
#include "lua/mix.h"
#include "lua/runner.h"
#include "lua/sparsity.h"
#include "prune/checkpoint.h"
#include "sparsity/sparsity.h"

const char *bh_version(void) {
    return BH_VERSION;
}

bh_status bh_pruner_open(const bh_config *config, bh_pruner **pruner, bh_error *error) {
    return bh_pruner_create(config, &bh_lua_runner, pruner, error);
}

bh_status bh_sparsity_open(const bh_sparsity_config *config, bh_sparsity **sparsity,
                           bh_error *error) {
    return bh_sparsity_create(config, &bh_lua_sparsity_runner, sparsity, error);
}

bh_status bh_mixer_open(const bh_mixer_config *config, bh_mixer **mixer, bh_error *error) {
    return bh_mixer_create(config, &bh_lua_mix_runner, mixer, error);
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
        return bh_sparsity_describe(path, &events, error);
    case BH_CONTAINER_MIX:
        return bh_mixer_describe(path, &events, error);
    default: /* which also says what is wrong with a file of no kind */
        return bh_pruner_describe(path, &events, error);
    }
}

bh_status bh_cuda_devices(int32_t *count, bh_error *error) {
    int32_t unwanted;
    return bh_cuda_table.count(count ? count : &unwanted, error);
}

bh_status bh_cuda_attach(bh_pruner *pruner, int32_t device) {
    return bh_placement_attach(&pruner->placement, &bh_cuda_table, device, &pruner->error);
}

void bh_cuda_detach(bh_pruner *pruner) {
    bh_placement_detach(&pruner->placement, &pruner->events);
}

bh_status bh_cuda_wait(bh_pruner *pruner) {
    return bh_placement_wait(&pruner->placement, &pruner->error);
}

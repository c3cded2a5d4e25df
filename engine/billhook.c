/* The one file that knows all the parts: it hands the engine the tables that it calls through. */
#include "billhook.h"

#include "billhook/cuda.h"
#include "gpu/table.h"
#include "lua/runner.h"
#include "prune/pruner.h"

const char *bh_version(void) {
    return BH_VERSION;
}

bh_status bh_pruner_open(const bh_config *config, bh_pruner **pruner, bh_error *error) {
    return bh_pruner_create(config, &bh_lua_runner, pruner, error);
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

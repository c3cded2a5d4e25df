/* The one file that knows all the parts: it hands the engine the tables that it calls through. */
#include "billhook.h"

#include "lua/runner.h"
#include "prune/pruner.h"

const char *bh_version(void) {
    return BH_VERSION;
}

bh_status bh_pruner_open(const bh_config *config, bh_pruner **pruner, bh_error *error) {
    return bh_pruner_create(config, &bh_lua_runner, pruner, error);
}

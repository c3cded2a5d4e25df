/* Any bytes as ctx.state are refused, or decode to a state that is encoded alike from then on. */
#include <string.h>

#include "fuzz/fuzz.h"
#include "prune/pruner.h"
#include "support/rig.h"

static bh_status plan(rig *run) {
    const bh_status status = bh_pruner_plan(run->pruner, NULL);
    REQUIRE(status == BH_OK || status == BH_ERROR_POLICY);
    return status == BH_OK ? bh_pruner_advance(run->pruner, 1) : status;
}

/* A state with a column and a mask, for the bytes to refer to. */
static void replace_state(bh_pruner *pruner, const uint8_t *bytes, size_t size) {
    bh_state *state = &pruner->runner.state;
    bh_state_clear(state);
    state->tree = bh_copy_text(&pruner->runner.heap, (const char *)bytes, size);
    state->tree_size = size;
    state->values = bh_alloc_zeroed(&pruner->runner.heap, 2 * sizeof *state->values);
    state->value_count = 2;
    state->values[0].column = bh_column_retain(&pruner->epoch_state.history.latest[0]->column);
    state->values[1].mask = bh_mask_all(&pruner->domain);
}

static void require_stable(rig *run) {
    const bh_state *state = &run->pruner->runner.state;
    const size_t size = state->tree_size;
    char *first = memcpy(zeroed(size, 1), state->tree, size);
    REQUIRE(plan(run) == BH_OK);
    REQUIRE(state->tree_size == size && memcmp(state->tree, first, size) == 0);
    free(first);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    rig *run = rig_open(.samples = 5);
    replace_state(run->pruner, bytes, size);
    if (plan(run) == BH_OK)
        require_stable(run);
    rig_close(run);
    return 0;
}

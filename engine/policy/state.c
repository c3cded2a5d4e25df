#include "policy/state.h"

void bh_state_clear(bh_state *state) {
    for (size_t i = 0; i < state->value_count; i++) {
        bh_column_release(state->values[i].column);
        bh_mask_release(state->values[i].mask);
    }
    bh_free(state->values);
    bh_free(state->tree);
    *state = (bh_state){0};
}

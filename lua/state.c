#include "lua/state.h"

#include "column/stored.h"
#include "lua/runtime.h"
#include "lua/values.h"

void bh_push_state(lua_State *L, const bh_state *state) {
    if (!state->tree) {
        lua_newtable(L);
        return;
    }
    bh_runtime_push(L, "state", "decode");
    lua_pushlstring(L, state->tree, state->tree_size);
    lua_newtable(L);
    for (size_t i = 0; i < state->value_count; i++) {
        const bh_state_value *value = &state->values[i];
        if (value->column)
            BH_PUSH_COLUMN(L, bh_column_retain(value->column));
        else
            BH_PUSH_MASK(L, bh_mask_retain(value->mask));
        lua_rawseti(L, -2, (int)i + 1);
    }
    lua_call(L, 2, 1);
}

/* What earlier plans left in the state is not of this run's making, so the sandbox has not counted
 * it. Counting it only now lets a mended script start, and drop some. */
static void check_size(lua_State *L, const bh_state *state) {
    const bh_script_call *call = bh_sandbox_of(L)->call;
    size_t bits_a_sample = 0;
    for (size_t i = 0; i < state->value_count; i++) {
        const bh_column *column = state->values[i].column;
        bits_a_sample += column ? 8 * bh_storage_size(bh_as_stored(column)->storage) : 1;
    }
    if ((double)bits_a_sample / 8 * (double)call->domain->length > (double)call->limits.bytes)
        bh_raise(L,
                 "ctx.state holds %zu columns and masks, which pass the memory limit of %.4g MiB",
                 state->value_count, (double)call->limits.bytes / (1 << 20));
}

void bh_pop_state(lua_State *L, bh_state *state) {
    bh_heap *heap = bh_sandbox_of(L)->call->domain->heap;
    bh_runtime_push(L, "state", "encode");
    lua_insert(L, -2);
    lua_call(L, 1, 2);

    const char *tree = lua_tolstring(L, -2, &state->tree_size);
    state->tree = bh_need(L, bh_copy_text(heap, tree, state->tree_size));
    const size_t count = lua_objlen(L, -1);
    state->values = bh_need(L, bh_alloc_zeroed(heap, count * sizeof *state->values));
    state->value_count = count;
    for (size_t i = 0; i < count; i++) {
        bh_sandbox_tidy(L);
        lua_rawgeti(L, -1, (int)i + 1);
        bh_column *column = bh_test_column(L, -1);
        if (column && column->borrowed)
            bh_raise(L, "ctx.state cannot keep the weights, or a column that is made from them: "
                        "they are the host's, and only lent for this round");
        /* A recipe would keep alive all that it was made from, epoch upon epoch. */
        if (column)
            state->values[i].column = bh_need(L, bh_column_store(column));
        else
            state->values[i].mask = bh_mask_retain(bh_test_mask(L, -1));
        lua_pop(L, 1);
    }
    lua_pop(L, 2);
    check_size(L, state);
}

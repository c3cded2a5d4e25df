/* The `ctx` of policy.prune, and its answer. docs/weight-pruning.md describes them. */

#include "sparsity/sparsity.h"
#include "column/formula.h"
#include "column/top_k.h"
#include "lua/decide.h"
#include "lua/runtime.h"
#include "lua/values.h"

static const bh_round_context *context_of(lua_State *L) {
    return bh_context_of(L);
}

static int context_top_each(lua_State *L) {
    const bh_shapes *shapes = &context_of(L)->mask->shapes;
    const bh_column *column = bh_check_column(L, 2);
    if (!lua_istable(L, 3) || lua_objlen(L, 3) != shapes->count)
        bh_raise_argument(L, 3, "a list with a count for each of ctx.tensors");
    bh_quota *quotas = lua_newuserdata(L, shapes->count * sizeof *quotas);
    for (size_t i = 0; i < shapes->count; i++) {
        const bh_slot *slot = &shapes->slots[i];
        lua_rawgeti(L, 3, (int)i + 1);
        quotas[i] = (bh_quota){slot->first + slot->count, bh_check_count(L, lua_gettop(L))};
        lua_pop(L, 1);
    }
    BH_PUSH_MASK(L, bh_column_top_k_each(column, quotas, shapes->count));
    return 1;
}

static void push_tensor(lua_State *L, const bh_weight_mask *mask, const bh_slot *slot) {
    lua_newtable(L);
    lua_pushstring(L, slot->name);
    lua_setfield(L, -2, "name");
    bh_set_number(L, "first", (double)slot->first);
    bh_set_number(L, "size", (double)slot->count);
    bh_set_number(L, "remaining", (double)bh_slot_members(mask->bits, slot));
    lua_newtable(L);
    for (int32_t axis = 0; axis < slot->dimensions; axis++) {
        lua_pushnumber(L, (double)slot->shape[axis]);
        lua_rawseti(L, -2, axis + 1);
    }
    lua_setfield(L, -2, "shape");
}

static int list_tensors(lua_State *L) {
    const bh_weight_mask *mask = context_of(L)->mask;
    lua_newtable(L);
    for (size_t i = 0; i < mask->shapes.count; i++) {
        push_tensor(L, mask, &mask->shapes.slots[i]);
        lua_rawseti(L, -2, (int)i + 1);
    }
    return 1;
}

static int snapshot_column(lua_State *L) {
    const bh_round_context *context = context_of(L);
    if (!context->model->snapshot)
        bh_raise(L, "there is no ctx.snapshot: the host has taken none");
    BH_PUSH_COLUMN(L, bh_view_column(context->mask, context->model->snapshot));
    return 1;
}

static void push_context(lua_State *L, const void *given) {
    static const luaL_Reg methods[] = {{"top_each", context_top_each}, {NULL, NULL}};
    static const luaL_Reg lazy_fields[] = {
        {"tensors", list_tensors}, {"snapshot", snapshot_column}, {NULL, NULL}};
    const bh_round_context *context = given;
    const bh_weight_mask *mask = context->mask;

    lua_newtable(L);
    bh_set_number(L, "round", (double)context->round);
    bh_set_number(L, "rounds", (double)context->rounds);
    bh_set_number(L, "size", (double)mask->shapes.weights);
    bh_set_number(L, "target", (double)context->target);
    bh_set_mask(L, "remaining", mask->bits);
    BH_PUSH_COLUMN(L, bh_view_column(mask, context->model->loans));
    lua_setfield(L, -2, "weights");
    BH_PUSH_COLUMN(L, bh_view_tensor_numbers(mask));
    lua_setfield(L, -2, "tensor");
    BH_PUSH_COLUMN(L, bh_column_ids(&mask->domain));
    lua_setfield(L, -2, "id");

    lua_newtable(L);
    for (size_t i = 0; i < context->scores->count; i++) {
        const bh_score_column *column = &context->scores->columns[i];
        BH_PUSH_COLUMN(L, bh_view_column(mask, column->loans));
        lua_setfield(L, -2, column->name);
    }
    lua_setfield(L, -2, "columns");
    bh_finish_context(L, methods, lazy_fields);
}

static void take_mask(lua_State *L, const void *context, void *answer) {
    (void)context;
    bh_mask *mask = bh_test_mask(L, -1);
    if (!mask) {
        bh_runtime_push(L, "fail", "describe");
        lua_pushvalue(L, -2);
        lua_call(L, 1, 1);
        bh_raise(L, "prune() returned %s: it must return the mask of the weights that remain",
                 lua_tostring(L, -1));
    }
    *(bh_mask **)answer = bh_mask_retain(mask);
}

bh_status bh_script_prune(const bh_script_call *call, const bh_round_context *context,
                          bh_mask **survivors, bh_script_output *output, bh_error *error) {
    const bh_question question = {push_context, context, take_mask, (void *)survivors};
    return bh_lua_decide(call, question, output, error);
}

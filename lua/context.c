#include "lua/context.h"

#include "column/formula.h"
#include "lua/plan.h"
#include "lua/runtime.h"
#include "lua/state.h"
#include "lua/values.h"

#define CONTEXT "billhook.context"

static const bh_context *context_of(lua_State *L) {
    lua_getfield(L, LUA_REGISTRYINDEX, CONTEXT);
    const bh_context *context = lua_touserdata(L, -1);
    lua_pop(L, 1);
    return context;
}

static const bh_domain *domain_of(lua_State *L) {
    return bh_sandbox_of(L)->run->domain;
}

/* ---- Methods: runtime/context.lua has checked their receiver --------------------------------- */

static int context_all(lua_State *L) {
    bh_refuse_argument(L, 2, "ctx:keep(mask) plans some of the samples");
    bh_push_plan(L, BH_PUSH_MASK(L, bh_mask_all(domain_of(L))));
    return 1;
}

static int context_keep(lua_State *L) {
    bh_refuse_argument(L, 3, "plan:thin(mask, keep) keeps a share");
    bh_push_plan(L, bh_check_mask(L, 2));
    return 1;
}

static int context_past(lua_State *L) {
    if (lua_type(L, 2) != LUA_TNUMBER)
        bh_raise_argument(L, 2, "a share of the run");
    lua_pushboolean(L, bh_schedule_past(context_of(L)->schedule, lua_tonumber(L, 2)));
    return 1;
}

static int context_share(lua_State *L) {
    for (int index = 2; index <= 3; index++)
        if (lua_type(L, index) != LUA_TNUMBER)
            bh_raise_argument(L, index, "a share and a count");
    lua_pushnumber(L, bh_share(lua_tonumber(L, 2), lua_tonumber(L, 3)));
    return 1;
}

static int context_random(lua_State *L) {
    const bh_key key = bh_named_or_next_key(L, 2);
    BH_PUSH_COLUMN(L, bh_column_uniform(domain_of(L), key));
    return 1;
}

/* Worked out only if a script asks: after an ordered plan it takes memory. */
static int last_positions(lua_State *L) {
    const bh_context *context = context_of(L);
    if (!context->last_plan) {
        BH_PUSH_COLUMN(L, bh_column_constant(domain_of(L), NAN));
        return 1;
    }
    bh_column *planned = BH_PUSH_COLUMN(L, bh_sequence_positions(context->last_plan));
    if (context->history->trained != context->last_plan->members)
        BH_PUSH_COLUMN(L, bh_column_where(context->history->trained, planned, NULL));
    return 1;
}

/* ---- Fields ---------------------------------------------------------------------------------- */

static void set_number(lua_State *L, const char *name, double number) {
    lua_pushnumber(L, number);
    lua_setfield(L, -2, name);
}

static void set_column(lua_State *L, const char *name, bh_column *column) {
    BH_PUSH_COLUMN(L, bh_column_retain(column));
    lua_setfield(L, -2, name);
}

static void set_mask(lua_State *L, const char *name, bh_mask *mask) {
    BH_PUSH_MASK(L, bh_mask_retain(mask));
    lua_setfield(L, -2, name);
}

static void set_history(lua_State *L, const bh_history *history) {
    set_column(L, "score", &history->latest[BH_LOSS_CHANNEL]->column);
    set_mask(L, "seen", history->seen);
    set_mask(L, "reported", history->reported);
    set_mask(L, "trained", history->trained);
    set_column(L, "visits", &history->visits->column);
    set_column(L, "rest", &history->rest->column);
    BH_PUSH_COLUMN(L, bh_column_where(history->seen, &history->age->column, NULL));
    lua_setfield(L, -2, "age");
}

static void set_host_columns(lua_State *L, const bh_context *context) {
    lua_newtable(L);
    for (size_t i = 0; i < context->settings->signal_count; i++)
        set_column(L, context->settings->signals[i], &context->history->latest[1 + i]->column);
    lua_setfield(L, -2, "signals");

    lua_newtable(L);
    for (size_t i = 0; i < context->attached->count; i++) {
        const bh_attachment *attachment = &context->attached->columns[i];
        set_column(L, attachment->name, &attachment->values->column);
    }
    lua_setfield(L, -2, "columns");
}

static void push_fields(lua_State *L, const bh_context *context) {
    lua_newtable(L);
    set_number(L, "epoch", (double)context->schedule->epoch);
    set_number(L, "epochs", (double)context->schedule->epochs);
    set_number(L, "samples", (double)context->schedule->samples);
    set_number(L, "progress", bh_schedule_progress(context->schedule));
    BH_PUSH_COLUMN(L, bh_column_ids(domain_of(L)));
    lua_setfield(L, -2, "id");
    set_history(L, context->history);
    set_host_columns(L, context);
    bh_push_state(L, context->state);
    lua_setfield(L, -2, "state");
}

void bh_push_context(lua_State *L, const bh_context *context) {
    static const luaL_Reg methods[] = {
        {"all", context_all},     {"keep", context_keep},     {"past", context_past},
        {"share", context_share}, {"random", context_random}, {NULL, NULL},
    };
    static const luaL_Reg lazy_fields[] = {{"position", last_positions}, {NULL, NULL}};

    lua_pushlightuserdata(L, (void *)context);
    lua_setfield(L, LUA_REGISTRYINDEX, CONTEXT);
    bh_plan_open(L);

    bh_runtime_push(L, "context", "new");
    push_fields(L, context);
    luaL_newlib(L, lazy_fields);
    lua_newtable(L);
    bh_set_methods(L, methods);
    lua_call(L, 3, 1);
}

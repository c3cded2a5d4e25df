/* What a script can do with a column. docs/lua.md describes each method. */
#include "column/column.h"
#include "column/formula.h"
#include "column/kmeans.h"
#include "column/select.h"
#include "column/sort.h"
#include "column/top_k.h"
#include "lua/runtime.h"
#include "lua/values.h"

/* Defines a method as a call of a shared function with one more argument. */
#define METHOD(name, shared, variant) \
    static int name(lua_State *L) {   \
        return shared(L, variant);    \
    }

/* The receiver, restricted to the optional mask at `index`. Check the other arguments first: this
 * may push a value. */
static bh_column *within(lua_State *L, int index) {
    bh_column *column = bh_check_column(L, 1);
    if (lua_isnoneornil(L, index))
        return column;
    bh_mask *mask = bh_check_mask(L, index);
    return BH_PUSH_COLUMN(L, bh_column_where(mask, column, NULL));
}

/* ---- Sample by sample ------------------------------------------------------------------------ */

static int unary(lua_State *L, bh_unary operation) {
    if (operation != BH_NEGATE)
        bh_check_column(L, 1);
    bh_column *column = bh_check_ingredient(L, 1);
    BH_PUSH_COLUMN(L, bh_column_unary(operation, column));
    return 1;
}

METHOD(column_negate, unary, BH_NEGATE)
METHOD(column_abs, unary, BH_ABS)
METHOD(column_floor, unary, BH_FLOOR)
METHOD(column_sqrt, unary, BH_SQRT)
METHOD(column_exp, unary, BH_EXP)
METHOD(column_log, unary, BH_LOG)

static int binary(lua_State *L, bh_binary operation) {
    if (operation == BH_FILL)
        bh_check_column(L, 1);
    bh_column *left = bh_check_ingredient(L, 1);
    bh_column *right = bh_check_ingredient(L, 2);
    BH_PUSH_COLUMN(L, bh_column_binary(operation, left, right));
    return 1;
}

METHOD(column_add, binary, BH_ADD)
METHOD(column_subtract, binary, BH_SUBTRACT)
METHOD(column_multiply, binary, BH_MULTIPLY)
METHOD(column_divide, binary, BH_DIVIDE)
METHOD(column_modulo, binary, BH_MODULO)
METHOD(column_power, binary, BH_POWER)
METHOD(column_fill, binary, BH_FILL)

static int column_clamp(lua_State *L) {
    bh_column *column = bh_check_column(L, 1);
    bh_column *low = lua_isnoneornil(L, 2) ? NULL : bh_check_operand(L, 2);
    bh_column *high = lua_isnoneornil(L, 3) ? NULL : bh_check_operand(L, 3);
    lua_pushvalue(L, 1);
    if (low)
        column = BH_PUSH_COLUMN(L, bh_column_binary(BH_AT_LEAST, column, low));
    if (high)
        BH_PUSH_COLUMN(L, bh_column_binary(BH_AT_MOST, column, high));
    return 1;
}

static int column_only(lua_State *L) {
    bh_check_column(L, 1);
    bh_check_mask(L, 2);
    within(L, 2);
    return 1;
}

/* ---- Comparisons ----------------------------------------------------------------------------- */

static int compare(lua_State *L, bh_comparison comparison) {
    bh_check_column(L, 1);
    if (lua_type(L, 2) == LUA_TSTRING)
        bh_resolve_name(L, 2);
    const bh_column *right = lua_type(L, 2) == LUA_TNUMBER ? NULL : bh_check_operand(L, 2);
    const bh_column *left = within(L, 3);
    BH_PUSH_MASK(L, right ? bh_column_compare(comparison, left, right)
                          : bh_column_compare_to(comparison, left, lua_tonumber(L, 2)));
    return 1;
}

METHOD(column_lt, compare, BH_LT)
METHOD(column_le, compare, BH_LE)
METHOD(column_gt, compare, BH_GT)
METHOD(column_ge, compare, BH_GE)
METHOD(column_eq, compare, BH_EQ)
METHOD(column_ne, compare, BH_NE)

static int column_present(lua_State *L) {
    const bh_column *column = within(L, 2);
    BH_PUSH_MASK(L, bh_column_present(column));
    return 1;
}

static int column_missing(lua_State *L) {
    const bh_column *column = bh_check_column(L, 1);
    const bh_mask *among = lua_isnoneornil(L, 2) ? NULL : bh_check_mask(L, 2);
    const bh_mask *present = BH_PUSH_MASK(L, bh_column_present(column));
    BH_PUSH_MASK(L, among ? bh_mask_without(among, present) : bh_mask_invert(present));
    return 1;
}

/* ---- Reductions ------------------------------------------------------------------------------ */

/* A script that takes a total mostly goes on to use the column, as in x / x:mean(). */
static bh_summary summarize(lua_State *L) {
    bh_store_if_slow(L, 1);
    return bh_column_summarize(within(L, 2));
}

#define REDUCTION(field)                               \
    static int column_##field(lua_State *L) {          \
        lua_pushnumber(L, (double)summarize(L).field); \
        return 1;                                      \
    }

REDUCTION(count)
REDUCTION(sum)
REDUCTION(mean)
REDUCTION(min)
REDUCTION(max)

static int spread(lua_State *L, bool take_root) {
    bh_column *column = within(L, 2);
    bh_column *mean =
        BH_PUSH_COLUMN(L, bh_column_constant(column->domain, bh_column_summarize(column).mean));
    bh_column *offset = BH_PUSH_COLUMN(L, bh_column_binary(BH_SUBTRACT, column, mean));
    const bh_column *square = BH_PUSH_COLUMN(L, bh_column_binary(BH_MULTIPLY, offset, offset));
    const double variance = bh_column_summarize(square).mean;
    lua_pushnumber(L, take_root ? sqrt(variance) : variance);
    return 1;
}

METHOD(column_variance, spread, false)
METHOD(column_std, spread, true)

static int column_quantile(lua_State *L) {
    bh_require_narrow(L);
    bh_check_column(L, 1);
    const double level = bh_check_fraction(L, 2);
    double quantile = NAN;
    bh_need_done(L, bh_column_quantiles(within(L, 3), &level, 1, &quantile));
    lua_pushnumber(L, quantile);
    return 1;
}

/* ---- Order and groups ------------------------------------------------------------------------ */

static int extreme(lua_State *L, bool highest) {
    bh_check_column(L, 1);
    const size_t count = bh_check_count(L, 2);
    bh_column *column = within(L, 3);
    if (!highest)
        column = BH_PUSH_COLUMN(L, bh_column_unary(BH_NEGATE, column));
    BH_PUSH_MASK(L, column->domain->ties_by_id ? bh_column_top_k(column, count)
                                               : bh_column_top(column, count, bh_next_key(L)));
    return 1;
}

METHOD(column_top, extreme, true)
METHOD(column_bottom, extreme, false)

static int column_rank(lua_State *L) {
    bh_require_narrow(L);
    const bh_column *column = within(L, 2);
    BH_PUSH_COLUMN(L, bh_column_rank(column, bh_next_key(L)));
    return 1;
}

static int column_kmeans(lua_State *L) {
    bh_require_narrow(L);
    bh_check_column(L, 1);
    const double clusters = lua_tonumber(L, 2);
    if (!(clusters >= 1 && clusters <= BH_MAX_CLUSTERS) || clusters != floor(clusters))
        bh_raise_argument(L, 2, "a whole number of groups from 1 to 256");
    bh_column *column = within(L, 3);
    size_t found = 0;
    BH_PUSH_COLUMN(L, bh_column_kmeans(column, (size_t)clusters, &found));
    lua_pushnumber(L, (double)found);
    return 2;
}

static int by_group(lua_State *L, bh_group_statistic statistic) {
    bh_check_column(L, 1);
    const bh_groups groups = bh_check_groups(L, 2);
    const bh_column *column = within(L, 3);
    BH_PUSH_COLUMN(L, bh_column_by_group(column, groups, statistic));
    return 1;
}

METHOD(column_count_by, by_group, BH_GROUP_COUNT)
METHOD(column_sum_by, by_group, BH_GROUP_SUM)
METHOD(column_mean_by, by_group, BH_GROUP_MEAN)

static int column_rank_by(lua_State *L) {
    bh_check_column(L, 1);
    const bh_groups groups = bh_check_groups(L, 2);
    const bh_column *column = within(L, 3);
    BH_PUSH_COLUMN(L, bh_column_rank_by_group(column, groups, bh_next_key(L)));
    return 1;
}

#define ENTRY(name) \
    { #name, column_##name }

const luaL_Reg bh_column_methods[] = {
    ENTRY(abs),     ENTRY(floor),    ENTRY(sqrt),   ENTRY(exp),      ENTRY(log),
    ENTRY(fill),    ENTRY(clamp),    ENTRY(only),   ENTRY(lt),       ENTRY(le),
    ENTRY(gt),      ENTRY(ge),       ENTRY(eq),     ENTRY(ne),       ENTRY(present),
    ENTRY(missing), ENTRY(count),    ENTRY(sum),    ENTRY(mean),     ENTRY(min),
    ENTRY(max),     ENTRY(variance), ENTRY(std),    ENTRY(quantile), ENTRY(top),
    ENTRY(bottom),  ENTRY(rank),     ENTRY(kmeans), ENTRY(count_by), ENTRY(sum_by),
    ENTRY(mean_by), ENTRY(rank_by),  {NULL, NULL},
};

const luaL_Reg bh_arithmetic[] = {
    {"__add", column_add},      {"__sub", column_subtract},
    {"__mul", column_multiply}, {"__div", column_divide},
    {"__mod", column_modulo},   {"__pow", column_power},
    {"__unm", column_negate},   {NULL, NULL},
};

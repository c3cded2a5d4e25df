/* What a script can do with a mask. docs/lua.md describes each method. */
#include "column/formula.h"
#include "lua/runtime.h"
#include "lua/values.h"

static int mask_count(lua_State *L) {
    const bh_mask *mask = bh_check_mask(L, 1);
    bh_refuse_argument(L, 2, "to count within a mask, write a:both(b):count()");
    lua_pushnumber(L, (double)mask->count);
    return 1;
}

static int mask_invert(lua_State *L) {
    const bh_mask *mask = bh_check_mask(L, 1);
    BH_PUSH_MASK(L, bh_mask_invert(mask));
    return 1;
}

static int combine(lua_State *L, bh_mask *(*operation)(const bh_mask *, const bh_mask *)) {
    const bh_mask *left = bh_check_mask(L, 1);
    if (lua_gettop(L) == 1)
        bh_raise_receiver(L, "mask");
    const bh_mask *right = bh_check_mask(L, 2);
    bh_refuse_argument(L, 3, "call it once for each mask");
    BH_PUSH_MASK(L, operation(left, right));
    return 1;
}

static int mask_both(lua_State *L) {
    return combine(L, bh_mask_both);
}

static int mask_either(lua_State *L) {
    return combine(L, bh_mask_either);
}

static int mask_without(lua_State *L) {
    return combine(L, bh_mask_without);
}

static int mask_where(lua_State *L) {
    bh_mask *mask = bh_check_mask(L, 1);
    bh_column *inside = lua_isnoneornil(L, 2) ? NULL : bh_check_operand(L, 2);
    bh_column *outside = lua_isnoneornil(L, 3) ? NULL : bh_check_operand(L, 3);
    BH_PUSH_COLUMN(L, bh_column_where(mask, inside, outside));
    return 1;
}

static int mask_sample(lua_State *L) {
    bh_require_narrow(L);
    bh_mask *mask = bh_check_mask(L, 1);
    const size_t count = bh_check_count(L, 2);
    const bh_key key = bh_named_or_next_key(L, 3);
    BH_PUSH_MASK(L, bh_mask_sample(mask, count, key));
    return 1;
}

static int mask_sample_by(lua_State *L) {
    const bh_mask *mask = bh_check_mask(L, 1);
    const bh_groups groups = bh_check_groups(L, 2);
    const double fraction = bh_check_fraction(L, 3);
    const bh_key key = bh_named_or_next_key(L, 4);
    BH_PUSH_MASK(L, bh_mask_sample_by_group(mask, groups, fraction, key));
    return 1;
}

static int mask_count_by(lua_State *L) {
    bh_check_mask(L, 1);
    if (bh_test_mask(L, 3))
        bh_refuse_argument(L, 3, "to count within a mask, write a:both(b):count_by(group)");
    const bh_groups groups = bh_check_groups(L, 2);
    const bh_column *ones = bh_check_operand(L, 1);
    BH_PUSH_COLUMN(L, bh_column_by_group(ones, groups, BH_GROUP_SUM));
    return 1;
}

const luaL_Reg bh_mask_methods[] = {
    {"count", mask_count},       {"invert", mask_invert},
    {"both", mask_both},         {"either", mask_either},
    {"without", mask_without},   {"where", mask_where},
    {"sample", mask_sample},     {"sample_by", mask_sample_by},
    {"count_by", mask_count_by}, {NULL, NULL},
};

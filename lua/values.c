#include "lua/values.h"

#include <string.h>

#include "base/nearest.h"
#include "column/formula.h"
#include "lua/runtime.h"

/* runtime/access.lua reads the first fields of these two through the FFI. */
typedef struct column_value {
    void *values; /* NULL while the column is a recipe */
    bh_storage storage;
    bh_column *column;
    bh_groups groups; /* once it has been used as such */
    double *window;   /* of a borrowed column that is read by id: the block that was read last */
    size_t window_block;
    const bh_names *names; /* of an attached column's values, or NULL */
} column_value;

typedef struct mask_value {
    uint64_t *words;
    bh_mask *mask;
} mask_value;

#define COLUMN "column"
#define MASK "mask"

void *bh_push_value(lua_State *L, const char *type, size_t size) {
    bh_sandbox_tidy(L);
    void *value = memset(lua_newuserdata(L, size), 0, size);
    luaL_setmetatable(L, type);
    return value;
}

void bh_push_empty_column(lua_State *L) {
    bh_push_value(L, COLUMN, sizeof(column_value));
}

void bh_push_empty_mask(lua_State *L) {
    bh_push_value(L, MASK, sizeof(mask_value));
}

/* Replacing a column by a stored copy changes nothing that a script can see. */
static bh_column *set_column(lua_State *L, column_value *value, bh_column *column) {
    const bh_stored *stored = bh_as_stored(bh_need(L, column));
    bh_column_release(value->column);
    bh_free(value->window);
    *value = (column_value){.column = column, .names = value->names};
    if (stored) {
        value->values = stored->values;
        value->storage = stored->storage;
    }
    return column;
}

bh_column *bh_fill_column(lua_State *L, bh_column *column) {
    return set_column(L, lua_touserdata(L, -1), column);
}

bh_mask *bh_fill_mask(lua_State *L, bh_mask *mask) {
    mask_value *value = lua_touserdata(L, -1);
    value->mask = bh_need(L, mask);
    value->words = value->mask->words;
    return mask;
}

/* ---- Arguments ------------------------------------------------------------------------------- */

bh_column *bh_test_column(lua_State *L, int index) {
    const column_value *value = luaL_testudata(L, index, COLUMN);
    return value ? value->column : NULL;
}

bh_mask *bh_test_mask(lua_State *L, int index) {
    const mask_value *value = luaL_testudata(L, index, MASK);
    return value ? value->mask : NULL;
}

bh_column *bh_check_column(lua_State *L, int index) {
    bh_column *column = bh_test_column(L, index);
    if (!column && index == 1)
        bh_raise_receiver(L, COLUMN);
    if (!column)
        bh_raise_argument(L, index, "a column");
    return column;
}

bh_mask *bh_check_mask(lua_State *L, int index) {
    bh_mask *mask = bh_test_mask(L, index);
    if (!mask && index == 1)
        bh_raise_receiver(L, MASK);
    if (!mask)
        bh_raise_argument(L, index, "a mask");
    return mask;
}

bh_column *bh_check_operand(lua_State *L, int index) {
    const bh_domain *domain = bh_sandbox_of(L)->call->domain;
    bh_column *column = bh_test_column(L, index);
    if (column)
        return column;
    const int top = lua_gettop(L);
    bh_mask *mask = bh_test_mask(L, index);
    if (mask) {
        bh_column *one = BH_PUSH_COLUMN(L, bh_column_constant(domain, 1));
        bh_column *zero = BH_PUSH_COLUMN(L, bh_column_constant(domain, 0));
        column = BH_PUSH_COLUMN(L, bh_column_where(mask, one, zero));
    } else if (lua_type(L, index) == LUA_TNUMBER) {
        column = BH_PUSH_COLUMN(L, bh_column_constant(domain, lua_tonumber(L, index)));
    } else {
        bh_raise_argument(L, index, "a number, a column or a mask");
    }
    lua_replace(L, index);
    lua_settop(L, top);
    return column;
}

void bh_name_values(lua_State *L, const bh_names *names) {
    ((column_value *)lua_touserdata(L, -1))->names = names;
}

void bh_resolve_name(lua_State *L, int index) {
    const bh_names *names = ((const column_value *)lua_touserdata(L, 1))->names;
    const char *name = lua_tostring(L, index);
    if (!names)
        bh_raise(L, "the column's values have no names: compare it with a number, not '%s'", name);
    const size_t value = bh_names_find(names, name);
    if (value == names->count) {
        bh_nearest nearest = {.typed = name};
        for (size_t i = 0; i < names->count; i++)
            bh_nearest_offer(&nearest, names->items[i]);
        if (nearest.best)
            bh_raise(L, "the column has no value '%s': did you mean '%s'?", name, nearest.best);
        bh_raise(L, "the column has no value '%s': ctx.names lists them", name);
    }
    lua_pushnumber(L, (double)value);
    lua_replace(L, index);
}

static bh_column *store_if(lua_State *L, int index, bool worthwhile) {
    column_value *value = lua_touserdata(L, index);
    if (value->column->borrowed || !worthwhile)
        return value->column;
    bh_sandbox_tidy(L);
    return set_column(L, value, bh_column_store(value->column));
}

bh_column *bh_check_ingredient(lua_State *L, int index) {
    return store_if(L, index, bh_column_is_costly(bh_check_operand(L, index)));
}

void bh_store_if_slow(lua_State *L, int index) {
    const bh_column *column = bh_check_column(L, index);
    store_if(L, index, bh_column_is_costly(column) || bh_column_has_exp_or_log(column));
}

bh_groups bh_check_groups(lua_State *L, int index) {
    bh_require_narrow(L);
    bh_check_operand(L, index);
    column_value *value = lua_touserdata(L, index);
    if (value->groups.numbers)
        return value->groups;
    bh_sandbox_tidy(L);
    if (!value->values || value->storage >= BH_STORAGE_F32)
        set_column(L, value, (bh_column *)bh_column_copy(value->column));
    bh_groups groups;
    if (!bh_groups_view((bh_stored *)value->column, &groups))
        bh_raise(L, "groups must be whole numbers from 0, below %d or the number of samples",
                 BH_ALWAYS_ALLOWED_GROUPS);
    value->groups = groups;
    return groups;
}

/* ---- For runtime/access.lua ------------------------------------------------------------------ */

/* Makes the column an array, unless it is borrowed. Returns whether it did. */
static int native_store(lua_State *L) {
    column_value *value = lua_touserdata(L, 1);
    const bool own = !value->column->borrowed;
    bh_sandbox_tidy(L);
    if (own)
        set_column(L, value, (bh_column *)bh_column_copy(value->column));
    lua_pushboolean(L, own);
    return 1;
}

/* peek(column, id) gives a value, or nil, without making the column an array. */
static int native_peek(lua_State *L) {
    column_value *value = lua_touserdata(L, 1);
    const size_t id = (size_t)lua_tonumber(L, 2);
    if (!value->window) {
        value->window =
            bh_need(L, bh_alloc(value->column->domain->heap, BH_BLOCK * sizeof(double)));
        value->window_block = SIZE_MAX;
    }
    if (value->window_block != id / BH_BLOCK) {
        value->window_block = id / BH_BLOCK;
        bh_column_read(value->column, value->window_block, value->window);
    }
    if (isnan(value->window[id % BH_BLOCK]))
        lua_pushnil(L);
    else
        lua_pushnumber(L, value->window[id % BH_BLOCK]);
    return 1;
}

/* The runtime fills these two in before a script gets to see them. */
static int native_blank_column(lua_State *L) {
    const bh_domain *domain = bh_sandbox_of(L)->call->domain;
    BH_PUSH_COLUMN(L, (bh_column *)bh_stored_new(domain, BH_STORAGE_F64));
    return 1;
}

static int native_blank_mask(lua_State *L) {
    BH_PUSH_MASK(L, bh_mask_none(bh_sandbox_of(L)->call->domain));
    return 1;
}

static int native_seal(lua_State *L) {
    bh_mask_seal(bh_test_mask(L, 1));
    return 0;
}

static int native_constant(lua_State *L) {
    bh_check_operand(L, 1);
    return 1;
}

/* ---- The types ------------------------------------------------------------------------------- */

static int release_column(lua_State *L) {
    const column_value *value = lua_touserdata(L, 1);
    bh_column_release(value->column);
    bh_free(value->window);
    return 0;
}

static int release_mask(lua_State *L) {
    bh_mask_release(((mask_value *)lua_touserdata(L, 1))->mask);
    return 0;
}

void bh_define_type(lua_State *L, const char *name, const luaL_Reg *methods,
                    const luaL_Reg *metamethods) {
    luaL_newmetatable(L, name);
    bh_set_methods(L, metamethods);
    bh_runtime_push(L, "access", "define");
    lua_pushstring(L, name);
    lua_pushvalue(L, -3);
    lua_newtable(L);
    bh_set_methods(L, methods);
    lua_call(L, 3, 0);
}

void bh_values_open(lua_State *L) {
    static const luaL_Reg natives[] = {
        {"store", native_store},
        {"blank_column", native_blank_column},
        {"blank_mask", native_blank_mask},
        {"seal", native_seal},
        {"constant", native_constant},
        {"peek", native_peek},
        {NULL, NULL},
    };
    bh_runtime_extend(L, natives);
    bh_define_type(L, COLUMN, bh_column_methods,
                   (const luaL_Reg[]){{"__gc", release_column}, {NULL, NULL}});
    bh_set_methods(L, bh_arithmetic);
    bh_define_type(L, MASK, bh_mask_methods,
                   (const luaL_Reg[]){{"__gc", release_mask}, {NULL, NULL}});
    bh_set_methods(L, bh_arithmetic);
    lua_pop(L, 2);
}

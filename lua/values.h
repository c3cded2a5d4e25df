/* Columns and masks as Lua values. */
#ifndef BH_LUA_VALUES_H
#define BH_LUA_VALUES_H

#include "column/group.h"
#include "column/names.h"
#include "lua/arguments.h"

/* Registers the two types. */
void bh_values_open(lua_State *L);

/* Registers a type of userdata, whose unknown fields are errors that suggest the nearest method.
 * Leaves its metatable on the stack. */
void bh_define_type(lua_State *L, const char *name, const luaL_Reg *methods,
                    const luaL_Reg *metamethods);

/* Pushes a zeroed value of such a type. */
void *bh_push_value(lua_State *L, const char *type, size_t size);

/* Pushes the new reference that `call` returns, and evaluates to it. The Lua value is made first,
 * so that an error at any point leaks nothing. `call` must leave the stack alone. */
#define BH_PUSH_COLUMN(L, call) (bh_push_empty_column(L), bh_fill_column(L, call))
#define BH_PUSH_MASK(L, call) (bh_push_empty_mask(L), bh_fill_mask(L, call))
void bh_push_empty_column(lua_State *L);
void bh_push_empty_mask(lua_State *L);
bh_column *bh_fill_column(lua_State *L, bh_column *column);
bh_mask *bh_fill_mask(lua_State *L, bh_mask *mask);

/* The argument, borrowed from its Lua value, or NULL if it is of another type. */
bh_column *bh_test_column(lua_State *L, int index);
bh_mask *bh_test_mask(lua_State *L, int index);

/* Likewise, but raising. */
bh_column *bh_check_column(lua_State *L, int index);
bh_mask *bh_check_mask(lua_State *L, int index);
bh_groups bh_check_groups(lua_State *L, int index);

/* Gives the column on top names, which must outlive the call of the script. */
void bh_name_values(lua_State *L, const bh_names *names);

/* Replaces the string at `index` by the value that it names in the receiver, or raises. */
void bh_resolve_name(lua_State *L, int index);

/* A column as it is, a number as a constant, or a mask as 1 and 0. Converts it in its place. */
bh_column *bh_check_operand(lua_State *L, int index);

/* The same, for a recipe. A costly one becomes an array here, once, and not in each that uses it.
 */
bh_column *bh_check_ingredient(lua_State *L, int index);

/* For a column that is likely to be read again: stores it, if that is quicker than its recipe. */
void bh_store_if_slow(lua_State *L, int index);

extern const luaL_Reg bh_column_methods[];
extern const luaL_Reg bh_mask_methods[];
extern const luaL_Reg bh_arithmetic[];

#endif

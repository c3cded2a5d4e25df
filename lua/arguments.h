/* Checking a script's arguments, with messages in the script's own terms. */
#ifndef BH_LUA_ARGUMENTS_H
#define BH_LUA_ARGUMENTS_H

#include "lua/sandbox.h"

/* Sets each of `methods` in the table on top, as a closure that knows its own name. */
void bh_set_methods(lua_State *L, const luaL_Reg *methods);

/* These work inside such a closure. */
_Noreturn void bh_raise_argument(lua_State *L, int index, const char *expected);
_Noreturn void bh_raise_receiver(lua_State *L, const char *type);

/* Lua drops an argument too many. This refuses one whose loss would change the plan unseen. */
void bh_refuse_argument(lua_State *L, int index, const char *advice);

/* For a method that counts in 32 bits, which is too few for the weights of a large model. */
void bh_require_narrow(lua_State *L);

double bh_check_fraction(lua_State *L, int index);

/* A whole number from 0. Any that is more than the samples gives their number. */
size_t bh_check_count(lua_State *L, int index);

#endif

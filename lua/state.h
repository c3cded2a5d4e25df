/* Moving ctx.state into and out of an interpreter. runtime/state.lua has the encoding. */
#ifndef BH_LUA_STATE_H
#define BH_LUA_STATE_H

#include "lua/sandbox.h"
#include "policy/call.h"

/* Pushes a table of its own for a script to change. */
void bh_push_state(lua_State *L, const bh_state *state);

/* Pops a table into an empty state, which the caller clears even if this raises. */
void bh_pop_state(lua_State *L, bh_state *state);

#endif

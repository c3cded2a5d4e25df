/* The `ctx` that a pruning policy gets. */
#ifndef BH_LUA_CONTEXT_H
#define BH_LUA_CONTEXT_H

#include "lua/sandbox.h"
#include "prune/runner.h"

/* Pushes it, for a bh_context. */
void bh_push_context(lua_State *L, const void *context);

#endif

/* The `ctx` that a pruning policy gets. */
#ifndef BH_LUA_CONTEXT_H
#define BH_LUA_CONTEXT_H

#include "lua/sandbox.h"
#include "prune/runner.h"

/* Pushes it. `context` must outlive the interpreter. */
void bh_push_context(lua_State *L, const bh_context *context);

#endif

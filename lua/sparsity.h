/* Lua as the language of the policies that prune weights. */
#ifndef BH_LUA_SPARSITY_H
#define BH_LUA_SPARSITY_H

#include "sparsity/runner.h"

extern const bh_sparsity_runner bh_lua_sparsity_runner;

#endif

/* Lua as the language of policies. */
#ifndef BH_LUA_RUNNER_H
#define BH_LUA_RUNNER_H

#include "prune/runner.h"

extern const bh_runner bh_lua_runner;

#endif

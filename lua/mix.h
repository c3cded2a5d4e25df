/* Runs the scripts that weigh a mixer's sources. */
#ifndef BH_LUA_MIX_H
#define BH_LUA_MIX_H

#include "mix/mixer.h"

extern const bh_mix_runner bh_lua_mix_runner;

#endif

/* The Lua scripts that are compiled into the library. cmake/embed.cmake generates the tables. */
#ifndef BH_LUA_EMBEDDED_H
#define BH_LUA_EMBEDDED_H

#include "policy/script.h"

/* Each table is sorted by name. */
extern const bh_embedded_file bh_embedded_policies[]; /* from policies/ */
extern const bh_embedded_file bh_embedded_runtime[];  /* from lua/runtime/ */

/* The policies of other kinds, each from a folder in policies/. */
extern const bh_embedded_file bh_embedded_mix_policies[];
extern const bh_embedded_file bh_embedded_sparsity_policies[];

#endif

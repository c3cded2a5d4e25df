/* The Lua scripts that are compiled into the library. cmake/embed.cmake generates the tables. */
#ifndef BH_LUA_EMBEDDED_H
#define BH_LUA_EMBEDDED_H

#include "policy/script.h"

extern const bh_embedded_file bh_embedded_runtime[]; /* from lua/runtime/, sorted by name */

#endif
